"use strict";

// A track is rows of [time, x, y], between which its robot moves at an even speed.
function positionAt(track, time) {
  const next = track.findIndex((row) => row[0] > time);
  if (next <= 0) return track.at(next).slice(1);
  const [[start, ...from], [end, ...to]] = [track[next - 1], track[next]];
  return from.map((value, axis) => value + ((to[axis] - value) * (time - start)) / (end - start));
}

for (const figure of document.querySelectorAll(".replay")) {
  const { times, captions, tracks, loop } = JSON.parse(figure.querySelector("script").textContent);
  const [play, back, next, slider, output] = [".play", ".back", ".next", "input", "output"].map((part) =>
    figure.querySelector(part),
  );
  const robots = figure.querySelectorAll(".robot");
  const marks = figure.querySelectorAll(".mark");
  const last = times.length - 1;
  const seconds = Math.min(0.4 * last, 60); // for the whole run
  let now, moment, frame = null;

  const show = (time, at = times.findLastIndex((each) => each <= time)) => {
    now = time;
    tracks.forEach((track, robot) => {
      const [x, y] = positionAt(track, time);
      robots[robot].setAttribute("cx", x);
      robots[robot].setAttribute("cy", y);
    });
    if (at === moment) return;
    slider.value = moment = at;
    output.textContent = captions[at];
    for (const mark of marks) mark.classList.toggle("now", Number(mark.dataset.moment) === at);
  };
  const pause = () => {
    cancelAnimationFrame(frame);
    [frame, play.textContent] = [null, "Play"];
  };
  const goTo = (wanted) => {
    const at = Math.max(0, Math.min(wanted, last));
    pause();
    show(times[at], at);
  };
  const playFrom = (before) => {
    frame = requestAnimationFrame((clock) => {
      const time = now + ((times[last] - times[0]) * (clock - (before ?? clock))) / 1000 / seconds;
      if (!(time < times[last]) && loop === null) return goTo(last);
      show(time < times[last] ? time : Math.max(loop, times[0]));
      playFrom(clock);
    });
  };

  play.onclick = () => {
    if (frame !== null) return pause();
    if (moment === last) goTo(0);
    play.textContent = "Pause";
    playFrom(null);
  };
  back.onclick = () => goTo(now > times[moment] ? moment : moment - 1);
  next.onclick = () => goTo(moment + 1);
  slider.oninput = () => goTo(Number(slider.value));
  goTo(0);
}
