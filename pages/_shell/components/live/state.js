// State shared by the sliders, the charts and the channel, which are mounted separately.

const SLIDER_MAX_K = 100; // Must equal SLIDER_MAX_K in knn_core.

const liveState = {
  fingerprint: null, // Identifies the rows, features, scaling and axes of the cached frames.
  framesByStep: new Map(), // Step key -> frames payload, which covers all values of k.
  sliderValues: {}, // The current k, weights and p, also during a drag.
  queryPosition: null, // The query point as [x, y], normalized to [0, 1].
  queryResult: null, // The server's latest response for `queryPosition`.
  sliders: null,
  charts: null,
  channel: null,
};

// Must match the `step` key of the server's frames payload.
function getStepKey({ k, weights, p }) {
  return `${weights} ${p} ${k > SLIDER_MAX_K ? "large_k" : "small_k"}`;
}

function hasFrame(sliderValues) {
  return liveState.framesByStep.get(getStepKey(sliderValues))?.k_values.includes(Number(sliderValues.k));
}

// Exact frames have a higher `rank` than estimated frames, and replace them.
function shouldCacheFrames(frames) {
  const cachedRank = liveState.framesByStep.get(frames.step)?.rank ?? 0;
  return frames.fingerprint === liveState.fingerprint && frames.rank > cachedRank;
}

async function cacheFrames(frames) {
  if (!shouldCacheFrames(frames)) return;
  const image = frames.regions && createHtml("img", { src: `data:image/png;base64,${frames.regions}` });
  await image?.decode();
  // The state may have changed while the image was decoded.
  if (shouldCacheFrames(frames)) liveState.framesByStep.set(frames.step, { ...frames, image });
  scheduleRender();
}

let isRenderScheduled = false;

function scheduleRender() {
  if (isRenderScheduled) return;
  isRenderScheduled = true;
  requestAnimationFrame(() => {
    isRenderScheduled = false;
    liveState.sliders?.render();
    liveState.charts?.render();
    liveState.channel?.pollServer();
  });
}
