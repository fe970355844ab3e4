// The page of `jlume serve`.
import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Api, type Lists } from "./api";
import { type Actions, History, Recordings, Targets } from "./Sections";

function Login({ open }: { open(token: string): void }) {
  const submit = (event: Event) => {
    event.preventDefault();
    open(String(new FormData(event.target as HTMLFormElement).get("token")).trim());
  };
  return (
    <form id="login" onSubmit={submit}>
      <label>
        Token <input id="token" name="token" type="password" size={40} required autofocus />
      </label>
      <button type="submit">Open</button>
      <p class="faint">When it starts, the server says which file holds the token.</p>
    </form>
  );
}

/** The sandbox keeps what a target has named away from the token. */
function Result({ url }: { url: string }) {
  const frame = useRef<HTMLIFrameElement>(null);
  useEffect(() => {
    frame.current?.scrollIntoView();
    return () => URL.revokeObjectURL(url);
  }, [url]);
  return <iframe id="viewer" ref={frame} title="Result" sandbox="allow-scripts allow-downloads" src={url} />;
}

function Page() {
  const [session, setSession] = useState<Lists & { api: Api }>();
  const [status, setStatus] = useState({ text: "", isError: false });
  const [result, setResult] = useState<string>();
  const run = async (api: Api, label: string, work?: () => Promise<unknown>) => {
    setStatus({ text: `${label}…`, isError: false });
    try {
      await work?.();
      setSession({ api, ...(await api.lists()) });
      setStatus({ text: "", isError: false });
    } catch (error) {
      setStatus({ text: (error as Error).message, isError: true });
    }
  };
  const shared: (Lists & Actions) | undefined = session && {
    ...session,
    attempt: (label, work) => run(session.api, label, work),
    view: (label, path, query) => run(session.api, label, () => session.api.file(path, query).then(setResult)),
  };
  return (
    <>
      <header>
        <h1>jlume</h1>
        {session && (
          <button type="button" onClick={() => run(session.api, "Loading")}>
            Refresh
          </button>
        )}
        <p id="status" role="status" class={status.isError ? "error" : ""}>
          {status.text}
        </p>
      </header>
      {shared ? (
        <main>
          <Targets {...shared} />
          <Recordings {...shared} />
          <History {...shared} />
          {result && <Result key={result} url={result} />}
        </main>
      ) : (
        <Login open={(token) => run(new Api(token), "Loading")} />
      )}
    </>
  );
}

render(<Page />, document.getElementById("app") as HTMLElement);
