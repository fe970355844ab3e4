// The server's routes, as its OpenAPI description has them. Times are seconds since 1970.

export interface Target {
  pid: number;
  started: number;
  service: string;
  version: string | null;
  pod: { name: string | null } | null;
  resident_bytes: number;
}

export interface Recording {
  id: string;
  service: string;
  event: string;
  state: "running" | "finished" | "interrupted";
  start: number;
  bytes: number;
  trigger: string | null;
  error: string | null;
}

export interface Service {
  service: string;
  from: number;
  to: number;
  bytes: number;
}

export interface Lists {
  targets: Target[];
  recordings: Recording[];
  services: Service[];
}

export type Query = Record<string, string | number>;

export class Api {
  constructor(private readonly token: string) {}

  async call(method: string, path: string, query: Query = {}, body?: Query): Promise<Response> {
    const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(`v1/${path}?${search}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw new Error("The server does not answer.");
    });
    if (response.status === 401) throw new Error("That is not the token.");
    if (response.ok) return response;
    // A proxy's own refusal is not JSON.
    const refusal: { error?: string } = await response.json().catch(() => ({}));
    throw new Error(refusal.error ?? `The server answers ${response.status}.`);
  }

  /** An address from which the browser can load an answer without the token. The caller revokes it. */
  async file(path: string, query?: Query): Promise<string> {
    return URL.createObjectURL(await (await this.call("GET", path, query)).blob());
  }

  async lists(): Promise<Lists> {
    const list = async (name: keyof Lists) => (await this.call("GET", name)).json();
    const [targets, recordings, services] = await Promise.all([list("targets"), list("recordings"), list("services")]);
    return { targets, recordings, services };
  }
}
