export interface PlayerOptions {
  name: string;
  /** From `newIdentity`. Without it, the player is a stranger each time. */
  identity?: string;
  /** Use only a relay, so that other players never learn this machine's address. */
  relayOnly?: boolean;
  /** STUN servers as `stun:HOST:PORT`, for a store that has none, such as Berrry. */
  stun?: string[];
  /** The page's own origin is a Berrry app. `true` uses the viewer's cookie; a string is their sign-in token. */
  berrryLogin?: true | string;
  /** Gets sentences for the player, such as who has joined. Ask for `status` again after each. */
  onNotice?: (text: string) => void;
}

export interface HostOptions extends PlayerOptions {
  /** The address of a `vlan serve`, or of a Berrry app. */
  server: string;
  hostToken?: string;
  /** Members, the host included. */
  capacity?: number;
  /** Lists the room in public under this title. Newcomers then wait for `decide`. */
  publicTitle?: string;
  /** Consent to Berrry showing the viewer's e-mail address with a public room. */
  showEmail?: boolean;
}

/** As in `vlan status --json`. */
export interface Status {
  address: string;
  is_host: boolean;
  /** The host's game server, while it listens. */
  server: string | null;
  members: {
    /** Only the host knows its friends' ids. Unlike a name, an id is never reused. */
    id: string | null;
    name: string;
    address: string;
    route: "local" | "direct" | "relayed";
    rtt_ms: number;
    stalled: boolean;
  }[];
  approval: boolean;
  requests: { id: string; name: string; state: "pending" | "admitted" | "rejected" | "removed" }[];
  bans: { id: string; name: string }[];
}

export interface Datagram {
  bytes: Uint8Array;
  /** Such as `10.77.0.2:49152`. */
  from: string;
}

/** A 32-bit guest. `false` or an exception fails the call with WSAEFAULT. Keep no array beyond its call. */
export interface Guest {
  read(address: number, into: Uint8Array): boolean;
  write(address: number, bytes: Uint8Array): boolean;
  /** Asked before bytes leave a socket, so that a bad buffer loses none. */
  isWritable(address: number, length: number): boolean;
  /** Memory aligned to 8 bytes, for results such as `gethostbyname`'s. Zero if there is none. */
  allocate(length: number): number;
  free(address: number): void;
  /** Asks for `poll`. */
  wake(): void;
}

export type Outcome =
  /** Set the thread's last error if there is one, give the guest `value`, and pop `stackBytes`. */
  | { state: "returned"; value: number; error: number | null; stackBytes: number }
  /** Run other threads, and repeat the very same call after a `wake` effect for this one. */
  | { state: "parked"; alertable: boolean; blockingHook: number | null }
  /** Call that guest function, then `finishCallback`, then repeat the call. */
  | { state: "callback"; address: number; args: number[] };

export type Effect =
  | { kind: "wake"; thread: number }
  | { kind: "setEvent" | "resetEvent"; event: number }
  | { kind: "postMessage"; window: number; message: number; wparam: number; lparam: number }
  /** Run `routine(error, bytes, overlapped, 0)` in the thread's next alertable wait. */
  | { kind: "queueRoutine"; thread: number; routine: number; error: number; bytes: number; overlapped: number };

export interface WireOptions {
  generation: "2026-08" | "later";
  /** What the guest's datagrams are to native members. The default is `udp`. */
  datagrams?: "udp" | "ipx";
  /** Frames have come for the guest. */
  onDeliver?: () => void;
}
