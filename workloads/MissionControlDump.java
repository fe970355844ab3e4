import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

/**
 * Prints what Mission Control's parser finds in recordings, one event a line: file, type, end time, thread and stack,
 * between tabs. It calls the parser by reflection, so that it compiles without it. Usage: MissionControlDump FILE...
 */
public final class MissionControlDump {
    public static void main(String[] args) throws Exception {
        Class<?> loader = Class.forName("org.openjdk.jmc.flightrecorder.JfrLoaderToolkit");
        Object nanos = constant("org.openjdk.jmc.common.unit.UnitLookup", "EPOCH_NS");
        StringBuilder out = new StringBuilder();
        for (String file : args) {
            for (Object events : (Iterable<?>) loader.getMethod("loadEvents", File.class).invoke(null, new File(file))) {
                Object type = call(events, "getType");
                for (Object event : (Iterable<?>) events) {
                    Object thread = attribute(type, event, "EVENT_THREAD");
                    out.append(file).append('\t').append(call(type, "getIdentifier"));
                    out.append('\t').append(call(attribute(type, event, "END_TIME"), "clampedLongValueIn", nanos));
                    out.append('\t').append(thread == null ? "" : call(thread, "getThreadName"));
                    out.append('\t').append(frames(attribute(type, event, "EVENT_STACKTRACE"))).append('\n');
                }
            }
        }
        System.out.write(out.toString().getBytes("UTF-8"));
        System.out.flush();
    }

    /** Innermost first, as METHOD:LINE. */
    static String frames(Object stack) throws Exception {
        List<String> frames = new ArrayList<>();
        for (Object frame : stack == null ? new ArrayList<>() : (List<?>) call(stack, "getFrames")) {
            Object line = call(frame, "getFrameLineNumber");
            frames.add(call(call(frame, "getMethod"), "getMethodName") + ":" + line);
        }
        return String.join(";", frames);
    }

    static Object attribute(Object type, Object event, String name) throws Exception {
        Object accessor = call(constant("org.openjdk.jmc.flightrecorder.JfrAttributes", name), "getAccessor", type);
        return accessor == null ? null : call(accessor, "getMember", event);
    }

    static Object constant(String owner, String name) throws Exception {
        return Class.forName(owner).getField(name).get(null);
    }

    static Object call(Object target, String name, Object... arguments) throws Exception {
        for (Method method : target.getClass().getMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == arguments.length
                    && (arguments.length == 0 || method.getParameterTypes()[0].isInstance(arguments[0]))) {
                method.setAccessible(true);
                return method.invoke(target, arguments);
            }
        }
        throw new NoSuchMethodException(name);
    }
}
