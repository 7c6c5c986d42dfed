/** While this is off, requests and locks are not counted. The warm-up turns it off before the port opens. */
export const recording = { enabled: true };
