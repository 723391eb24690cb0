// Steps the array through a product. Tiles of weights follow each other, along k and then along n.
// Row r of A enters the array r cycles after its tile's first, and reaches each cell as much later
// as that lies below and to the right of the corner.
for (const view of document.querySelectorAll(".array")) {
  const [m, n, k, depth, columns, products] = view.dataset.shape.split(",").map(Number);
  const rows = depth / products, period = Math.max(m, depth);
  const down = Math.ceil(k / depth), tiles = down * Math.ceil(n / columns);
  const [button, slider, label, grid] = ["button", "input", "output", ".cells"].map((s) => view.querySelector(s));
  const cells = Array.from({ length: rows * columns }, () => grid.appendChild(document.createElement("div")));
  grid.style.gridTemplateColumns = `repeat(${columns}, 32px)`;
  slider.max = tiles * period + rows + columns;

  function draw() {
    let busy = 0;
    cells.forEach((cell, number) => {
      const row = Math.floor(number / columns), column = number % columns;
      const time = slider.value - row - column, tile = Math.floor(time / period), fed = time % period;
      const inside = time >= 0 && tile < tiles && fed < m;
      const left = Math.floor(tile / down) * columns + column < n ? k - (tile % down) * depth - row * products : 0;
      const used = inside ? Math.min(Math.max(left, 0), products) : 0, part = (100 * used) / products;
      const colour = tile % 2 ? "#8fdcd6" : "#d9c3a5";
      cell.style.background = inside ? `linear-gradient(${colour} ${part}%, #d5dae3 ${part}%)` : "";
      cell.textContent = used ? fed : "";
      busy += used;
    });
    label.textContent = `cycle ${slider.value}: ${busy} of ${depth * columns} multipliers at work`;
  }

  let timer = null;
  button.onclick = () => {
    timer = timer ? clearInterval(timer) : setInterval(() => { slider.value = (+slider.value + 1) % slider.max; draw(); }, 150);
    button.textContent = timer ? "pause" : "play";
  };
  slider.oninput = draw;
  slider.value = Math.min(m, columns) - 1;
  draw();
}
