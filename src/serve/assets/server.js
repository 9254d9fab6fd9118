// Every figure comes from the server. A failure is thrown with words for the user.

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
async function post(path, body, signal) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(body), signal }).catch(
    (cause) => {
      throw new Error("skewsim does not answer. Is `skewsim serve` still running?", { cause });
    },
  );
  if (response.ok) return response;
  throw new Error((await response.text()) || "skewsim failed on this; its terminal says why.");
}

/**
 * @param {string} path
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function call(path, body) {
  return (await post(path, body)).json();
}

/**
 * Yields a reply's lines of JSON. Of those that arrive together, only the last two are of use:
 * the newest frame, and the reason why there are no more.
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any>}
 */
export async function* stream(path, body, signal) {
  const response = await post(path, body, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines.slice(-2)) yield JSON.parse(line);
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
