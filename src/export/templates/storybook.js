// Reading along. Media events don't bubble, so they are captured, which also serves turns that haven't loaded yet.
const on = (type, handle) => document.addEventListener(type, event => handle(event.target), true);
const players = () => [...document.querySelectorAll("audio")];
const light = sentence => {
  document.querySelector(".heard")?.classList.remove("heard");
  sentence?.classList.add("heard");
};

on("play", audio => players().forEach(other => other === audio || other.pause()));
on("timeupdate", audio => {
  const sentences = [...audio.parentNode.querySelectorAll("[data-at]")];
  if (!audio.paused) light(sentences.findLast(sentence => sentence.dataset.at <= audio.currentTime + 0.05));
});
on("ended", audio => {
  const next = players()[players().indexOf(audio) + 1];
  light();
  if (!next) return;
  next.parentNode.scrollIntoView({ behavior: "smooth" });
  next.currentTime = 0;
  next.play();
});
on("click", sentence => {
  if (!sentence.dataset?.at || !getSelection().isCollapsed) return;
  const audio = sentence.closest("section").querySelector("audio");
  audio.currentTime = sentence.dataset.at;
  audio.play();
});
