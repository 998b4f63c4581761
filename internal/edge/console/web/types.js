// @ts-check
// The API's replies, as far as the console reads them. /openapi.json has the rest.

/**
 * @typedef {{lat: number, lng: number}} Point
 * @typedef {{south: number, west: number, north: number, east: number}} Box
 *
 * @typedef {{id: string, http: string, zone: string, state: string, replicas: number, leaders: number}} Member
 * @typedef {{id: number, leader: string, replicas: string[], target: string[], moving: boolean}} Partition
 * @typedef {{cluster_id: string, healthy: boolean, problems: string[], nodes: Member[], partitions: Partition[]}} Cluster
 * @typedef {{node_id: string, updates: number, matched: number, match_wait_s: number, unmatched: number}} Activity
 * @typedef {{tile_url: string, tile_attribution: string} & Record<string, string | number>} Settings
 *
 * @typedef {{id: string, status: string, driver_id: string | null, pickup: Point, dropoff: Point}} MapTrip
 * @typedef {Box & {shard: string, partition: number}} Cell
 * @typedef {{ids: string[], lat_e5: number[], lng_e5: number[], statuses: string}} MapDrivers
 * @typedef {{available: number, offered: number, on_trip: number, offline: number, waiting: number}} Counts
 * @typedef {{drivers: MapDrivers, trips: MapTrip[], cells: Cell[], counts: Counts, sampled: boolean, partial: boolean}} Scene
 *
 * @typedef {{name: string, version: number, south_west: Point, north_east: Point, attribution: string}} StreetMap
 * @typedef {{class: string, lines: number[][]}} StreetClass
 * @typedef {{geometry: {coordinates: number[][]}}} Route
 *
 * @typedef {{layer: string, version: number, count: number}} Layer
 * @typedef {{type: 'Point', coordinates: number[]} | {type: 'Polygon', coordinates: number[][][]} |
 *   {type: 'MultiPolygon', coordinates: number[][][][]}} Geometry
 * @typedef {{properties: {name?: string, radius_m?: number}, geometry: Geometry}} Feature
 *
 * @typedef {{currency: string, total: number, items: {name: string, amount: number}[], distance_m: number,
 *   duration_s: number, basis: string, fixed?: boolean, fallback?: string, no_route?: string}} Fare
 * @typedef {{status: string, time: string, by: string, driver_id?: string, actor?: string, reason?: string}} Change
 * @typedef {{method: string, status: string, paid: number, tipped: number, refunded: number}} Payment
 * @typedef {MapTrip & {kind: string, rider_id: string, city: {id: string, name: string} | null, created_at: string,
 *   vehicle: {id: string} | null, history: Change[], fare: Fare | null, quote: Fare | null,
 *   payment: Payment}} Trip
 * @typedef {{id: string, status: string, rider_id: string, since: string, reason: string}} StuckTrip
 * @typedef {{driver_id: string, eta_s: number, outcome: string, no_route?: string}} Candidate
 */
export {};
