"use strict";
// Shows what the server sends, and sends back keys and answers. It knows no game's rules.
// Text always goes in as text. Only sprites are markup, which the server's painters made.
(() => {
  const byId = (id) => document.getElementById(id);
  const SVG = byId("board").namespaceURI;
  const VIEWS = ["menu", "consent", "game", "questions", "thanks"];
  const ROLES = {
    ArrowUp: "up", KeyW: "up", ArrowDown: "down", KeyS: "down", ArrowLeft: "left", KeyA: "left",
    ArrowRight: "right", KeyD: "right", Space: "use", Period: "wait",
  };
  const KEY = `rapport-participant ${location.pathname}`;
  let socket, game, frame, agent, held = null, hasSent = false;

  function element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function use([sprite, x = 0, y = 0, scale = 1, opacity = 1]) {
    const made = document.createElementNS(SVG, "use");
    made.setAttribute("href", `#sprite-${sprite}`);
    made.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    made.setAttribute("opacity", opacity);
    return made;
  }

  // Most of a frame is as it was, and a browser takes long to draw it anew.
  function update(box, items, make) {
    items.forEach((item, at) => {
      const old = box.children[at], shows = JSON.stringify(item);
      if (old?.shows === shows) return;
      const made = Object.assign(make(item), { shows });
      old ? old.replaceWith(made) : box.append(made);
    });
    while (box.children.length > items.length) box.lastChild.remove();
  }

  const number = (value) => String(Number(value.toFixed(2))).replace("-", "−");
  const percent = (chance) => `${Math.round(100 * chance)}%`;
  const capital = (word) => word[0].toUpperCase() + word.slice(1);

  // A browser may forbid storage. The participant then cannot come back, but can play.
  function storage(work) {
    try {
      return work(localStorage);
    } catch {
      return null;
    }
  }

  function send(type, fields = {}) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
  }

  function open(view, title) {
    VIEWS.forEach((id) => (byId(id).hidden = id !== view));
    byId("title").textContent = title;
    frame = held = null;
    scrollTo(0, 0);
  }

  function start(chosen) {
    agent = chosen;
    send("start", { agent, waits: byId("waits").checked && game?.hasClock === true });
  }

  function act(action) {
    hasSent = true;
    send("act", { action, frame: frame.frame });
  }

  function press(role) {
    const button = frame?.buttons.find((each) => each[2] === role);
    if (!button || frame.over) return;
    if (role !== "use" || game.useRepeats) held = { role, action: button[0], since: performance.now() };
    act(button[0]);
  }

  function release(role) {
    if (held?.role === role) held = null;
  }

  function showButtons(buttons) {
    const box = byId("buttons");
    // They are kept from frame to frame, so that a finger can rest on one.
    if (!box.children.length) {
      box.className = buttons[0][2] ? "pad" : "";
      for (const [action, , role] of buttons) {
        const button = element("button", { className: role });
        button.onclick = (event) => (!role || !event.detail) && act(action);
        if (role) {
          button.onpointerdown = (event) => (event.preventDefault(), press(role));
          button.onpointerup = button.onpointerleave = button.onpointercancel = () => release(role);
        }
        box.append(button);
      }
      const used = buttons.find((each) => each[2] === "use");
      const keys = `Arrows or WASD move${used ? `, Space is ${used[1]}` : ""}, and the full stop waits. `;
      byId("keys").textContent = `${box.className ? keys : ""}Enter goes on to the next ${game.word}.`;
    }
    buttons.forEach(([, textContent, , isLegal], at) => {
      const button = box.children[at];
      if (button.textContent !== textContent) button.textContent = textContent;
      button.disabled = !isLegal;
    });
  }

  function bar([name, sprite, chance]) {
    const icon = document.createElementNS(SVG, "svg");
    icon.setAttribute("viewBox", "-18 -11 36 22");
    if (sprite === null) icon.style.width = 0;
    else icon.append(use([sprite]));
    return element(
      "div", { className: "bar" }, icon, element("span", {}, name),
      element("progress", { value: chance }), element("span", {}, percent(chance)),
    );
  }

  function showBelief(bars) {
    update(byId("belief"), bars ?? [], bar);
    byId("guess").hidden = !bars;
    if (!bars) return;
    const [name, , chance] = bars.reduce((best, each) => (each[2] > best[2] ? each : best));
    byId("guess").textContent = `Its best guess: ${name} (${percent(chance)})`;
  }

  function tile([score, success]) {
    const [className, mark] = success === null ? ["", ""] : success ? ["won", "✓ "] : ["lost", "✗ "];
    return element("li", { className }, mark + number(score));
  }

  function prompt() {
    if (frame.over) return `You scored ${number(frame.score)}.`;
    if (!frame.buttons.some((each) => each[3])) return "The agent's turn.";
    if (!game.horizon) return "Your turn.";
    if (game.realTime) return frame.step ? "" : "The clock starts with your first move.";
    return "The game waits for each of your moves.";
  }

  function question([text, options, low, high], at, longest) {
    const name = `q${at}`;
    const radio = (option, value) =>
      element("label", {}, element("input", { type: "radio", name, value, required: true }), option);
    const parts = options.length
      ? [element("div", { className: "options" }, ...options.map(radio))]
      : [element("textarea", { name, maxLength: longest, rows: 3, ariaLabel: text })];
    if (low || high) {
      parts.push(element("div", { className: "ends note" }, ...[low, high].map((end) => element("span", {}, end))));
    }
    return element("fieldset", {}, element("legend", {}, text), ...parts);
  }

  const show = {
    menu({ agents }) {
      game = null;
      byId("waits").checked = false;
      byId("other-agent").hidden = agents.length === 1;
      if (agents.length === 1) return start(0);
      open("menu", "Play with an agent");
      byId("who").textContent = "";
      const offer = ([name, plays], at) =>
        element("button", { onclick: () => start(at) }, element("b", {}, plays), name);
      byId("agents").replaceChildren(...agents.map(offer));
    },

    consent({ title, text }) {
      open("consent", title);
      byId("consent-text").textContent = text;
      byId("consent").onsubmit = (event) => {
        event.preventDefault();
        byId("consent").hidden = true;
        send("consent", { name: byId("name").value.toWellFormed() });
      };
    },

    enrolled({ key, name }) {
      storage((kept) => kept.setItem(KEY, key));
      byId("who").textContent = name;
    },

    game(message) {
      game = message;
      open("game", game.free ? game.game : game.title);
      if (game.free) byId("who").textContent = `agent: ${game.title}`;
      byId("board").setAttribute("viewBox", `0 0 ${game.size.join(" ")}`);
      for (const id of ["stamps", "sprites", "buttons", "scores", "total", "belief"]) byId(id).replaceChildren();
      byId("goal").replaceChildren(...game.goal.map((text) => element("p", {}, text)));
      byId("mind").hidden = !game.hasBelief;
      byId("options").hidden = !game.free;
      byId("pace").hidden = !game.hasClock;
      document.activeElement.blur();
    },

    frame(message) {
      const isNew = message.frame !== frame?.frame;
      frame = message;
      byId("sprites").insertAdjacentHTML("beforeend", frame.sprites);
      update(byId("stamps"), frame.stamps, use);
      byId("game").dataset.frame = frame.frame;
      byId("position").textContent =
        `${capital(game.word)} ${frame.episode}${game.episodes ? ` of ${game.episodes}` : ""}`;
      byId("clock").textContent = game.horizon ? `step ${frame.step} of ${game.horizon}` : "";
      byId("score").textContent = `Score ${number(frame.score)}`;
      if (byId("prompt").textContent !== prompt()) byId("prompt").textContent = prompt();
      byId("next").hidden = !frame.over;
      byId("next").textContent = frame.episode === game.episodes ? "Continue" : `Next ${game.word}`;
      showButtons(frame.buttons);
      showBelief(frame.belief);
      if (frame.over) {
        update(byId("scores"), frame.scores, tile);
        byId("total").textContent = `${number(frame.total)} in all`;
        held = null;
      }
      if (!isNew) return;
      // A key that was sent since the last frame may still be on its way, and must not pile up.
      const isHeld = held && performance.now() - held.since >= 1000 * game.holdSeconds;
      if (game.realTime && isHeld && !(hasSent && game.holdSeconds)) act(held.action);
      hasSent = false;
    },

    questions({ title, questions, longest }) {
      open("questions", `${title}: a few questions`);
      byId("asked").replaceChildren(...questions.map((each, at) => question(each, at, longest)));
      byId("questions").onsubmit = (event) => {
        event.preventDefault();
        const given = (at) => byId("questions").elements[`q${at}`].value;
        const answer = ([, options], at) => (options.length ? options[given(at)] : given(at).toWellFormed());
        send("answers", { answers: questions.map(answer) });
      };
    },

    thanks({ title, text }) {
      open("thanks", title);
      byId("thanks-text").textContent = text;
    },
  };

  byId("next").onclick = () => send("next");
  byId("new-partner").onclick = byId("waits").onchange = () => start(agent);
  byId("other-agent").onclick = () => send("hello");
  byId("show-belief").onchange = ({ target }) => {
    send("belief", { on: target.checked });
    if (byId("buttons").className) target.blur(); // Space is for the game.
  };
  byId("reconnect").onclick = () => location.reload();
  byId("another").onclick = () => {
    storage((kept) => kept.removeItem(KEY));
    location.reload();
  };
  document.onkeydown = (event) => {
    if (!frame || event.altKey || event.ctrlKey || event.metaKey) return;
    const isOption = event.target.closest("aside, #lost");
    if (event.key === "Enter" && frame.over && !(isOption && event.target.matches("button"))) {
      event.preventDefault();
      if (!event.repeat) send("next");
    } else if (event.code in ROLES && byId("buttons").className && !(isOption && event.code === "Space")) {
      event.preventDefault();
      if (!event.repeat) press(ROLES[event.code]);
    }
  };
  document.onkeyup = (event) => release(ROLES[event.code]);
  window.onblur = () => (held = null);

  const address = new URL(`socket${location.search}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  socket = new WebSocket(address);
  socket.onopen = () => {
    byId("show-belief").checked = false; // A reload may have restored it.
    send("hello", { key: storage((kept) => kept.getItem(KEY)) ?? "" });
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    show[message.view](message);
  };
  socket.onclose = ({ reason }) => {
    byId("reason").textContent = reason || "There is no connection to the server.";
    byId("lost").hidden = false;
  };
})();
