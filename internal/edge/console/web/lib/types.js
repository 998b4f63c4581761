// The API's replies, as far as the console reads them. /openapi.json has the rest.

/**
 * @typedef {{lat: number, lng: number, address?: string, note?: string}} Point
 * @typedef {{south: number, west: number, north: number, east: number}} Box
 *
 * @typedef {{id: string, http: string, zone: string, state: string, replicas: number, leaders: number}} Member
 * @typedef {{id: number, leader: string, replicas: string[], target: string[], moving: boolean}} Partition
 * @typedef {{cluster_id: string, healthy: boolean, problems: string[], nodes: Member[], partitions: Partition[],
 *   links?: {region: string, state: string}[]}} Cluster
 * @typedef {{node_id: string, updates: number, matched: number, match_wait_s: number, unmatched: number}} Activity
 * @typedef {{tile_url: string, tile_attribution: string} & Record<string, string | number>} Settings
 * @typedef {{id: string, url: string, types: string[], paused: boolean, paused_by?: string, delivery: {pending: number, lag_s: number,
 *   missed: number, last_delivered_at: string | null, last_error: {time: string, detail: string} | null}}} Webhook
 *
 * @typedef {{id: string, status: string, driver_id: string | null, pickup: Point, dropoff: Point, version?: number}} MapTrip
 * @typedef {Box & {shard: string, partition: number}} Cell
 * @typedef {{ids: string[], lat_e5: number[], lng_e5: number[], statuses: string}} MapDrivers
 * @typedef {{available: number, offered: number, on_trip: number, offline: number, waiting: number}} Counts
 * @typedef {{drivers: MapDrivers, trips: MapTrip[], cells: Cell[], counts: Counts, totals: Counts, sampled: boolean, partial: boolean}} Scene
 *
 * @typedef {{name: string, version: number, south_west: Point, north_east: Point, attribution: string, length_m: number,
 *   street_names: number, learnt_trips: number, time_zone: string}} StreetMap
 * @typedef {{class: string, lines: number[][], names: string[]}} StreetClass
 * @typedef {{geometry: {coordinates: number[][]}}} Route
 * @typedef {Point & {kind: string, name: string, near?: string, layer?: string, id?: string}} NamedPlace
 *
 * @typedef {{layer: string, version: number, count: number}} Layer
 * @typedef {{type: 'Point', coordinates: number[]} | {type: 'Polygon', coordinates: number[][][]} |
 *   {type: 'MultiPolygon', coordinates: number[][][][]}} Geometry
 * @typedef {{id?: string, properties: {name?: string, radius_m?: number}, geometry: Geometry}} Feature
 *
 * @typedef {{id?: string, currency: string, total: number, items: {name: string, amount: number}[], distance_m: number, duration_s: number,
 *   basis: string, commission?: number, surge?: number, fixed?: boolean, fallback?: string, no_route?: string}} Fare
 * @typedef {{kind: string, amount: number, status: string, attempt: number, since: string, code?: string, detail?: string}} Transfer
 * @typedef {{method: string, status: string, code?: string, paid: number, owed: number, tipped: number, refunded: number, waived?: number,
 *   disputed?: number, account_id?: string, transfers: Transfer[]}} Payment
 * @typedef {{posting: number, kind: string, account: string, amount: number, currency: string, time: string, reason?: string,
 *   reference?: string, actor?: string}} Entry
 *
 * @typedef {{name?: string, phone?: string}} Contact
 * @typedef {Point & {id?: number, status?: string, reason?: string}} Stop
 * @typedef {{status: string, time: string, by: string, driver_id?: string, actor?: string, reason?: string}} Change
 * @typedef {{id: string, seats: number, tags: string[], plate?: string, make?: string, model?: string, colour?: string, driver_id?: string | null}} Vehicle
 * @typedef {MapTrip & {version: number, kind: string, rider_id: string, named_driver_id: string | null, hailed?: boolean,
 *   stops: Stop[], seats: number, requires: string[], contact: Contact | null, note?: string,
 *   city: {id: string, name: string} | null, created_at: string, pickup_at: string | null, ready_at: string | null, deliver_by: string | null,
 *   pickup_eta: string | null, dropoff_eta: string | null, driver_location: Point | null, vehicle: Vehicle | null, history: Change[],
 *   edits?: {time: string, by: string, actor?: string, fields: string[]}[], extra_changes?: {name: string, amount: number, time: string}[],
 *   review: {status: string, decided_at: string | null, actor?: string, reason?: string} | null,
 *   fare: Fare | null, quote: Fare | null, payment: Payment}} Trip
 * @typedef {{trips: Trip[], cursor: string | null, unreachable_regions?: string[]}} TripPage
 * @typedef {{id: string, status: string, rider_id: string, driver_id: string | null, since: string, reason: string}} StuckTrip
 * @typedef {MapTrip & {rider_id: string, name?: string, pickup_at: string, pickup_eta: string | null, risk?: string}} UpcomingTrip
 * @typedef {{driver_id: string, eta_s: number, outcome: string, no_route?: string}} Candidate
 * @typedef {{drivers: {driver_id: string, vehicle_id: string | null, eta_s: number, distance_m: number, busy: boolean}[], partial: boolean}} Arrivals
 * @typedef {{id: string, status: string, location: (Point & {time: string}) | null, vehicle_id: string | null,
 *   queue: {airport_id: string, position: number, length: number} | null}} Driver
 * @typedef {{name: string, phone: string, language: string, metadata: Record<string, string>, card?: object, vehicles?: string[],
 *   suspended: boolean, rating: {mean: number, count: number} | null}} Profile
 * @typedef {{role: string, id: string, name?: string, phone?: string}} PersonFound
 */
export {};
