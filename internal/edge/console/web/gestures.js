// @ts-check
// Mouse, touch and keyboard on the map.
/** @import {Camera} from './camera.js' */

const clickSlopPx = 5, keyStepPx = 80;

/** @type {Record<string, [number, number]>} */
const arrows = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number>} */
const zoomKeys = { '+': 0.5, '=': 0.5, '-': -0.5 };

/**
 * @param {HTMLElement} surface
 * @param {Camera} camera
 * @param {{moved: () => void, picked: (x: number, y: number) => void, hovered: (x: number, y: number) => void}} on
 */
export function watchGestures(surface, camera, on) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelPx = 0;

  surface.onpointerdown = (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
    travelPx = pointers.size > 1 ? Infinity : 0;
  };
  surface.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    const from = pointers.get(pointerId);
    if (!from) return on.hovered(x, y);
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
  surface.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travelPx < clickSlopPx) on.picked(event.offsetX, event.offsetY);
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
    if (event.key === 'Enter') return on.picked(camera.width / 2, camera.height / 2);
    if (event.key in arrows) camera.pan(arrows[event.key][0] * keyStepPx, arrows[event.key][1] * keyStepPx);
    else if (event.key in zoomKeys) camera.zoomBy(zoomKeys[event.key]);
    else return;
    event.preventDefault();
    on.moved();
  };
}
