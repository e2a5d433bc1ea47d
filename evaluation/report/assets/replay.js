"use strict";
// Steps through recorded periods. A frame lists stamps, and a stamp places one sprite.
(() => {
  const PAUSE_AFTER_EPISODE = 1000;
  const byId = (id) => document.getElementById(id);
  const { stamps, periods } = JSON.parse(byId("replay-data").textContent);
  const canvases = ["board", "results", "belief", "key"].map(byId);
  const slider = byId("slider");
  let period, index, timer = null;

  function use(stamp) {
    const [sprite, x, y, scale, opacity] = stamps[stamp];
    const element = document.createElementNS(canvases[0].namespaceURI, "use");
    element.setAttribute("href", `#sprite-${sprite}`);
    element.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    element.setAttribute("opacity", opacity);
    return element;
  }

  function show(wanted) {
    index = Math.max(0, Math.min(wanted, period.frames.length - 1));
    const { scenes, episode, step } = period.frames[index];
    canvases.forEach((canvas, at) => canvas.replaceChildren(...scenes[at].map(use)));
    slider.value = index;
    byId("position").textContent = `${period.word} ${episode + 1}, step ${step}`;
  }

  function choose() {
    pause();
    period = periods[byId("period").selectedIndex];
    canvases.forEach((canvas, at) => {
      const [width, height] = period.sizes[at];
      canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
      canvas.setAttribute("width", width * 1.1);
      canvas.style.setProperty("--height", `${height}px`);
      canvas.style.display = height ? "" : "none";
    });
    slider.max = period.frames.length - 1;
    byId("player").style.setProperty("--belief-height", `${period.sizes[2][1]}px`);
    const line = (textContent) => Object.assign(document.createElement("li"), { textContent });
    byId("legend").replaceChildren(...period.legend.map(line));
    show(0);
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function playOn() {
    const next = period.frames[index + 1];
    if (!next) return pause();
    byId("play").textContent = "Pause";
    timer = setTimeout(() => {
      show(index + 1);
      playOn();
    }, next.step === 0 ? PAUSE_AFTER_EPISODE : 1000 / period.fps);
  }

  function toggle() {
    if (timer !== null) return pause();
    if (index === period.frames.length - 1) show(0);
    playOn();
  }

  function go(wanted) {
    pause();
    show(wanted);
  }

  const previousEpisode = () => go(period.frames.findLastIndex((f, at) => at < index && !f.step));
  function nextEpisode() {
    const start = period.frames.findIndex((frame, at) => at > index && !frame.step);
    go(start < 0 ? Infinity : start);
  }

  byId("period").onchange = choose;
  byId("play").onclick = toggle;
  byId("back").onclick = () => go(index - 1);
  byId("forward").onclick = () => go(index + 1);
  byId("previous-episode").onclick = previousEpisode;
  byId("next-episode").onclick = nextEpisode;
  slider.oninput = () => go(slider.valueAsNumber);
  document.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target.closest(".scroll")) return;
    const actions = {
      ArrowLeft: event.shiftKey ? previousEpisode : () => go(index - 1),
      ArrowRight: event.shiftKey ? nextEpisode : () => go(index + 1),
    };
    // Outside the player these keys scroll the page. Inside, they mean the same whatever was
    // clicked last: the list keeps the up and down arrows, and a button keeps Enter.
    if (event.target.closest("#player")) {
      Object.assign(actions, { Home: () => go(0), End: () => go(Infinity) });
      actions[" "] = () => event.repeat || toggle();
    }
    if (!(event.key in actions)) return;
    event.preventDefault();
    actions[event.key]();
  });
  // Some browsers press a button as Space is released, even if its keydown was cancelled.
  byId("player").onkeyup = (event) => {
    if (event.key === " ") event.preventDefault();
  };
  choose();
})();
