// Reads an answer of JSON lines as it comes.

/**
 * Runs of parsed lines, until the answer ends.
 * @param {Response} response
 * @param {number} [patience] It is given up after so many milliseconds of silence.
 * @returns {AsyncGenerator<unknown[]>}
 */
export async function* lines({ body }, patience) {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  try {
    for (;;) {
      const watchdog = patience && setTimeout(() => reader.cancel(), patience);
      const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
      if (done) return;
      const texts = (unfinished + value).split("\n");
      unfinished = texts.pop() ?? "";
      yield texts.filter(Boolean).map((text) => JSON.parse(text));
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
