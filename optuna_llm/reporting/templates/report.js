// A plot is drawn when it first comes near the screen, so that many studies open at once.
const observer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    const { data, layout } = JSON.parse(target.dataset.figure);
    // The title is the page's to set, so that it wraps on a narrow screen.
    layout.title = undefined;
    layout.font = { family: "system-ui, sans-serif" };
    layout.margin = { t: 10, r: 10, b: 45, l: 55 };
    layout.legend = { ...layout.legend, orientation: "h", y: 1, yanchor: "bottom" };
    const config = { responsive: true, displaylogo: false, showSendToCloud: false };
    Plotly.newPlot(target, data, layout, config);
  }
}, { rootMargin: "500px" });
document.querySelectorAll(".plot").forEach((plot) => observer.observe(plot));

document.addEventListener("click", async ({ target }) => {
  if (target.matches("a[href^='#']")) {
    document.getElementById(target.hash.slice(1)).closest("details").open = true;
  }
  if (target.matches(".code button")) {
    // Selected first, so that the keyboard can copy it where a page may not.
    const code = target.parentElement.querySelector("code");
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});
