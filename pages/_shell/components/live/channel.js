// An invisible component that polls the server for prefetched frames and the query point's neighbors.

const POLL_INTERVAL_MS = 200;
const RESPONSE_TIMEOUT_MS = 2000;

class Channel {
  constructor() {
    liveState.channel = this;
  }

  update({ fingerprint, frames, query_point: queryResult, is_prefetching: isPrefetching }) {
    if (fingerprint !== liveState.fingerprint) return;
    this.isPrefetching = isPrefetching;
    if (queryResult && liveState.queryPosition) liveState.queryResult = queryResult;
    Promise.all(frames.map(cacheFrames)).then(scheduleRender);
  }

  pollServer() {
    const { fingerprint, queryPosition, sliderValues, charts } = liveState;
    if (!charts) return;
    const request = {
      fingerprint,
      position: queryPosition,
      slider_values: queryPosition && sliderValues,
      anchor_position: charts.surface.anchorPosition,
    };
    const requestJson = JSON.stringify(request);
    const hasChanged = requestJson !== this.lastRequestJson;
    if (!this.pendingMessageId && !hasChanged && !this.isPrefetching) return;

    // At most one request is in flight. A rerun can drop the response, so retry after a timeout.
    let intervalMs = hasChanged ? 0 : POLL_INTERVAL_MS;
    if (this.pendingMessageId) intervalMs = RESPONSE_TIMEOUT_MS;
    const elapsedMs = performance.now() - (this.lastRequestTime ?? -Infinity);
    const delayMs = intervalMs - elapsedMs;
    clearTimeout(this.pollTimer);
    if (delayMs <= 0) {
      this.lastRequestJson = requestJson;
      this.lastRequestTime = performance.now();
      const cachedRanks = [...liveState.framesByStep].map(([stepKey, { rank }]) => [stepKey, rank]);
      this.sendMessage({ ...request, cached_ranks: Object.fromEntries(cachedRanks) });
    }
    this.pollTimer = setTimeout(() => this.pollServer(), Math.max(delayMs, POLL_INTERVAL_MS));
  }

  dispose() {
    clearTimeout(this.pollTimer);
    if (liveState.channel === this) liveState.channel = null;
  }
}
