// Mouse, touch and keyboard on the map.
/** @import {Camera} from './camera.js' */

const keyStepPx = 80;
/** A click waits this long to see whether it is half of a double click. A slower second one still only zooms. */
const clickWaitMs = 300, doubleMs = 500, doublePx = 24;
/** How far each may slip in a click, and how far from a car it may land. A key reaches whatever lies between its steps. */
const mouse = { slopPx: 5, reachPx: 10 }, finger = { slopPx: 12, reachPx: 24 }, keyReachPx = 60;

/** @type {Record<string, [number, number]>} */
const arrows = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number>} */
const zoomKeys = { '+': 0.5, '=': 0.5, '-': -0.5 };

/**
 * @param {HTMLElement} surface
 * @param {Camera} camera
 * @param {object} on
 * @param {() => void} on.moved
 * @param {(x: number, y: number, reachPx: number) => () => void} on.aimed notes what is there now, and gives what a click does
 * @param {(x: number, y: number, reachPx: number) => void} on.hovered
 * @param {(by: number) => void} on.stepped to the next or the previous driver
 */
export function watchGestures(surface, camera, on) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelPx = 0, second = false;
  let last = { x: 0, y: 0, at: -Infinity, timer: 0 };

  surface.onpointerdown = ({ button, pointerId, offsetX: x, offsetY: y, timeStamp }) => {
    if (button !== 0) return;
    surface.setPointerCapture(pointerId);
    pointers.set(pointerId, { x, y });
    travelPx = pointers.size > 1 ? Infinity : 0;
    second = timeStamp - last.at < doubleMs && Math.hypot(x - last.x, y - last.y) < doublePx;
    if (second) clearTimeout(last.timer);
  };
  surface.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    const from = pointers.get(pointerId);
    if (!from) return on.hovered(x, y, mouse.reachPx);
    pointers.set(pointerId, { x, y });
    travelPx += Math.hypot(x - from.x, y - from.y);
    camera.pan((x - from.x) / pointers.size, (y - from.y) / pointers.size);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (other) {
      const spread = (Math.hypot(x - other.x, y - other.y) + 1) / (Math.hypot(from.x - other.x, from.y - other.y) + 1);
      camera.zoomBy(Math.log2(spread), (x + other.x) / 2, (y + other.y) / 2);
    }
    on.moved();
  };
  surface.onpointerup = ({ pointerId, pointerType, offsetX: x, offsetY: y, timeStamp, shiftKey }) => {
    const { slopPx, reachPx } = pointerType === 'mouse' ? mouse : finger;
    if (!pointers.delete(pointerId) || travelPx >= slopPx) return;
    last = { x, y, at: timeStamp, timer: second ? 0 : setTimeout(on.aimed(x, y, reachPx), clickWaitMs) };
    if (!second) return;
    camera.zoomBy(shiftKey ? -1 : 1, x, y);
    on.moved();
  };
  surface.onpointercancel = (event) => pointers.delete(event.pointerId);

  surface.addEventListener('wheel', (event) => {
    event.preventDefault();
    // A touchpad's pinch comes as a slow wheel with Ctrl.
    camera.zoomBy(-event.deltaY / (event.ctrlKey ? 60 : 300), event.offsetX, event.offsetY);
    on.moved();
  }, { passive: false });

  surface.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === 'Enter') return on.aimed(camera.width / 2, camera.height / 2, keyReachPx)();
    if (event.key.toLowerCase() === 'n') return on.stepped(event.shiftKey ? -1 : 1);
    if (event.key in arrows) camera.pan(arrows[event.key][0] * keyStepPx, arrows[event.key][1] * keyStepPx);
    else if (event.key in zoomKeys) camera.zoomBy(zoomKeys[event.key]);
    else return;
    event.preventDefault();
    on.moved();
  };
}
