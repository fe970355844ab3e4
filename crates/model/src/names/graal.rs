//! The symbols that GraalVM Native Image gives to Java methods.

use super::java_class;

/// The Java name behind a native image's symbol, or `None` if it is some other kind of symbol.
///
/// The default form, `Class_method_hash`, has no package. Images built with `-g` use the Itanium form, which perf may
/// have turned into `package.Class::method` already.
///
/// ```
/// use jlume_model::names::graal_symbol;
/// let name = |symbol| graal_symbol(symbol).unwrap();
/// assert_eq!(name("LanguageTag_parse_2229f71beb070810714398b86e0fa67f8f652549"), "LanguageTag.parse");
/// assert_eq!(name("Cart_constructor_UuqCG5cz9UI1teAGoAXBy2"), "Cart.<init>");
/// assert_eq!(name("_ZN16java.lang.String9compareToEJiPS_"), "java.lang.String.compareTo");
/// assert_eq!(name("java.lang.String::compareTo"), "java.lang.String.compareTo");
/// assert_eq!(graal_symbol("_ZN4Work4deepEi"), None);
/// ```
pub fn graal_symbol(symbol: &str) -> Option<String> {
    let (class, method) = hashed(symbol).or_else(|| itanium(symbol)).or_else(|| demangled(symbol))?;
    Some(graal_name(class, method))
}

/// A native image's method, less the hashes and serial numbers in the names of generated classes and methods.
///
/// ```
/// use jlume_model::names::graal_name;
/// assert_eq!(graal_name("java.lang.invoke.LambdaForm$DMH/sa346b79c", "invoke"), "java.lang.invoke.LambdaForm$DMH.invoke");
/// ```
pub fn graal_name(class: &str, method: &str) -> String {
    let is_serial = |serial: &str| serial.bytes().all(|byte| byte.is_ascii_hexdigit() || b"$/x_".contains(&byte));
    let lambda = class.rsplit_once("$$Lambda").filter(|(_, serial)| is_serial(serial));
    let class = lambda.map_or(class, |(_, serial)| &class[..class.len() - serial.len()]);
    // Hidden classes that the builder has renamed end in `/s` and a hash.
    let class = class.rsplit_once("/s").filter(|(_, hash)| is_serial(hash)).map_or(class, |(class, _)| class);
    format!("{}.{}", java_class(class), without_hash(method).unwrap_or(method))
}

/// The hash is 40 hexadecimal digits, or from GraalVM 24.1 two 64-bit numbers in base 62, lowest digit first.
fn without_hash(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('_')?;
    let is_hash = match hash.len() {
        40 => hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')),
        // The highest digit of such a number is at most 21, and words have far more small letters than a hash.
        22 => {
            hash.as_bytes().chunks(11).all(|half| half.iter().all(u8::is_ascii_alphanumeric) && half[10] <= b'L')
                && hash.bytes().filter(u8::is_ascii_lowercase).count() < 17
        }
        _ => false,
    };
    is_hash.then(|| stem.trim_end_matches('_')).filter(|stem| !stem.is_empty())
}

fn hashed(symbol: &str) -> Option<(&str, &str)> {
    let name = without_hash(symbol).filter(|name| !name.starts_with("_Z") && !name.contains([':', ' ', '(']))?;
    // Both parts may hold underscores. A generated method is named after another symbol, and its class has none.
    let (class, method) = if without_hash(name).is_some() || name.starts_with("IsolateEnterStub_") {
        name.split_once('_').map(|(class, method)| (class, method.trim_start_matches('_')))?
    } else {
        let starts_method = |at: &usize| name[at + 1..].starts_with(|c: char| c.is_lowercase() || c == '<');
        let at = name.rmatch_indices('_').map(|(at, _)| at).find(starts_method).or_else(|| name.find('_'))?;
        (&name[..at], &name[at + 1..])
    };
    let method = if method == "constructor" { "<init>" } else { method };
    (!class.is_empty() && !method.is_empty()).then_some((class, method))
}

/// `_ZN`, an optional class loader, the class, the method, `E`, and the types.
fn itanium(symbol: &str) -> Option<(&str, &str)> {
    let mut rest = symbol.strip_prefix("_ZN")?;
    let (mut class, mut method) = ("", "");
    while !rest.starts_with('E') {
        let (length, text) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        class = method;
        (method, rest) = text.split_at_checked(length.parse().ok()?)?;
    }
    // C++ has neither dots in its names nor a `J` before a return type.
    let is_java = is_qualified(class) || (rest.starts_with("EJ") && !class.is_empty());
    is_java.then(|| with_constructor(class, method))
}

/// What a C++ demangler makes of the Itanium form, with or without its types.
fn demangled(symbol: &str) -> Option<(&str, &str)> {
    let name = symbol.split('(').next()?;
    let (owner, method) = name.rsplit_once("::")?;
    let class = owner.rsplit([' ', ':']).next()?;
    (is_qualified(class) && !method.is_empty()).then(|| with_constructor(class, method))
}

/// Whether `class` is a Java class name with a package.
fn is_qualified(class: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_$/".contains(c));
    class.split_once('.').is_some_and(|(first, _)| !first.contains('/')) && class.split('.').all(is_part)
}

/// The Itanium form names a constructor after its class.
fn with_constructor<'a>(class: &'a str, method: &'a str) -> (&'a str, &'a str) {
    (class, if class.rsplit('.').next() == Some(method) { "<init>" } else { method })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::graal_symbol;

    #[test]
    fn symbols_of_java_methods_become_readable() {
        let hash = "d3e0685609d63fc67d6b51c15c77c77618edc59f";
        for (symbol, name) in [
            ("UTF_8$Decoder_malformed_#", "UTF_8$Decoder.malformed"),
            ("Util_java_lang_Natives_verifyAccess_#", "Util_java_lang_Natives.verifyAccess"),
            ("Pool_<clinit>_#", "Pool.<clinit>"),
            ("Cart$$Lambda$#_apply_#", "Cart$$Lambda.apply"),
            ("Cart$$Lambda$10340x00000007c0f0d000_apply_#", "Cart$$Lambda.apply"),
            ("WrapperHolder_invokeJJ_J_VARARGS_#", "WrapperHolder.invokeJJ_J_VARARGS"),
            ("FactoryMethodHolder_SHA5_constructor_#_#", "FactoryMethodHolder.SHA5_constructor"),
            ("IsolateEnterStub__Native__run__uK6dOowHFa4AxUSMgXey3I", "IsolateEnterStub.Native__run"),
            ("_ZN4Work4deepEJli", "Work.deep"),
            ("_ZN14AppLoader_123410org.my.Foo3FooEv", "org.my.Foo.<init>"),
            ("java.lang.String* org.my.Foo::name(int, java.lang.String[]*)", "org.my.Foo.name"),
        ] {
            assert_eq!(graal_symbol(&symbol.replace('#', hash)).as_deref(), Some(name));
        }
    }

    #[test]
    fn other_symbols_are_left_alone() {
        for symbol in [
            "Java_java_io_UnixFileSystem_getBooleanAttributes00",
            "_ZN9JavaCalls4callEP9JavaValue",
            "_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE",
            "std::vector<int>::push_back",
            "Ljava/lang/String;::charAt",
            "do_work.constprop.0",
        ] {
            assert_eq!(graal_symbol(symbol), None, "{symbol}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_symbol_panics(symbol in "(_ZN)?([0-9]{1,2}|[_.:EJé( ]|[a-z]{1,3}|_[0-9]{22}){0,12}") {
            prop_assert!(graal_symbol(&symbol).is_none_or(|name| name.contains('.')));
        }
    }
}
