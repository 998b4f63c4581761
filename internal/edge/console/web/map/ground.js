// The map's lowest canvas: all that stays still while drivers move.
/** @import {Camera} from './camera.js' */
/** @import {Fences} from './fences.js' */
/** @import {Roads} from './roads.js' */
/** @import {Surge} from './surge.js' */
/** @import {Tiles} from './tiles.js' */
/** @import {Cell} from '../lib/types.js' */
import { colour, font } from '../lib/theme.js';
import { worldX, worldY } from './camera.js';
import { Labels } from './labels.js';

/** @typedef {Cell & {tone: string, owner: string}} OwnedCell */

/** The greatest of 1, 2, 5, 10, 20 and so on that is at most n. @param {number} n */
export function roundDown(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([5, 2].find((step) => step * power <= n) ?? 1);
}

/**
 * @param {CanvasRenderingContext2D} g @param {Camera} camera
 * @param {{tiles: Tiles | null, fences: Fences, roads: Roads, surge: Surge, cells: OwnedCell[]}} ground
 */
export function drawGround(g, camera, { tiles, fences, roads, surge, cells }) {
  g.fillStyle = colour('land');
  g.fillRect(0, 0, camera.width, camera.height);
  if (tiles) {
    g.globalAlpha = 0.6; // so that drivers stand out on any style of tile
    tiles.draw(g, camera);
    g.globalAlpha = 1;
  } else {
    const scenery = fences.drawScenery(g, camera), streets = roads.draw(g, camera);
    if (!scenery && !streets) drawGraticule(g, camera);
  }
  fences.drawOutlines(g, camera);
  surge.draw(g, camera);
  for (const cell of cells) drawCell(g, camera, cell);
  const labels = new Labels(g, camera);
  fences.drawNames(g, camera, labels);
  if (!tiles) roads.drawNames(g, camera, labels);
}

/** @param {CanvasRenderingContext2D} g @param {Camera} camera */
function drawGraticule(g, camera) {
  const box = camera.box(), step = roundDown(90 * 360 / camera.scale);
  g.fillStyle = colour('streets');
  for (let lng = Math.ceil(box.west / step) * step; lng <= box.east; lng += step) {
    g.fillRect(Math.round(camera.screenX(worldX(lng))), 0, 1, camera.height);
  }
  for (let lat = Math.ceil(box.south / step) * step; lat <= box.north; lat += step) {
    g.fillRect(0, Math.round(camera.screenY(worldY(lat))), camera.width, 1);
  }
}

/** @param {CanvasRenderingContext2D} g @param {Camera} camera @param {OwnedCell} cell */
function drawCell(g, camera, cell) {
  const [west, north] = camera.screen({ lat: cell.north, lng: cell.west });
  const [east, south] = camera.screen({ lat: cell.south, lng: cell.east });
  const left = Math.max(west, -4), top = Math.max(north, -4);
  const width = Math.min(east, camera.width + 4) - left, height = Math.min(south, camera.height + 4) - top;
  g.fillStyle = g.strokeStyle = colour(cell.tone);
  g.globalAlpha = 0.14 * Math.max(1 - (east - west) / 900, 0); // a cell that fills the view would only stain it
  g.fillRect(left, top, width, height);
  g.globalAlpha = 0.4;
  g.strokeRect(Math.round(left) + 0.5, Math.round(top) + 0.5, Math.round(width), Math.round(height));
  g.globalAlpha = 1;
  if (width < 190 || height < 40) return;
  g.font = font(500, 11);
  const label = `${cell.shard} · ${cell.owner}`;
  if (north > 0) g.fillText(label, Math.max(left, 6) + 10, top + 17);
  else if (south < camera.height) g.fillText(label, Math.max(left, 6) + 10, south - 9);
}
