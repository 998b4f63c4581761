// What the live canvas is drawn with. Points are pixels.
import { colour, font } from '../lib/theme.js';

/** @param {CanvasRenderingContext2D} g @param {number[][]} points @param {string} tone @param {number} width */
export function line(g, points, tone, width) {
  g.beginPath();
  for (const [x, y] of points) g.lineTo(x, y);
  g.strokeStyle = colour(tone);
  g.lineWidth = width;
  g.stroke();
}

/** @param {CanvasRenderingContext2D} g @param {number[]} at @param {number} r @param {string} inside @param {string} rim @param {number} rimWidth */
export function disc(g, [x, y], r, inside, rim, rimWidth) {
  g.beginPath();
  g.arc(x, y, r, 0, 2 * Math.PI);
  g.fillStyle = colour(inside);
  g.strokeStyle = colour(rim);
  g.lineWidth = rimWidth;
  g.fill();
  g.stroke();
}

/** The pickup is A, the stops are numbered, and the drop-off is B. @param {number} i @param {number} count */
export function waypoint(i, count) {
  if (i === 0) return { letter: 'A', tone: 'rider' };
  return i === count - 1 ? { letter: 'B', tone: 'ink' } : { letter: String(i), tone: 'muted' };
}

/**
 * A trip's route, or a dotted line where it has none.
 * @param {CanvasRenderingContext2D} g @param {(number[] | null)[]} waypoints null for one not yet chosen @param {number[][]} route
 */
export function drawRoute(g, waypoints, route) {
  const known = waypoints.filter((at) => at !== null);
  line(g, route, 'paper', 7);
  line(g, route, 'accent', 4);
  g.setLineDash([0.5, 6]);
  for (const gap of route.length > 0 && known.length > 1 ? [[known[0], route[0]], [route[route.length - 1], known[known.length - 1]]] : [known]) line(g, gap, 'ink', 2);
  g.setLineDash([]);
}

/** @param {CanvasRenderingContext2D} g @param {(number[] | null)[]} waypoints */
export function drawPins(g, waypoints) {
  Object.assign(g, { font: font(700, 11), textAlign: 'center', textBaseline: 'middle' });
  waypoints.forEach((at, i) => {
    if (!at) return;
    const { letter, tone } = waypoint(i, waypoints.length);
    disc(g, at, 11, tone, 'paper', 2.5);
    g.fillStyle = colour('paper');
    g.fillText(letter, at[0], at[1] + 0.5);
  });
}
