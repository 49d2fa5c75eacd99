// A policy as the daemon gives it, and as the editor holds it.

/**
 * @typedef {{type: string, threshold: number, period: number, count: number, uriList?: string[], uriRegex?: string}} Checker
 * @typedef {{service: string, duration: string, silence: string, policy: {type: string, checkers: Checker[]}[]}} Definition
 * @typedef {{type: string, fired: number, last_fired: string | null, silenced_until: string | null, skipped: number, skip_reason: string | null}} Firings
 */

/**
 * @typedef {object} Status
 * @property {'api' | 'file'} source
 * @property {boolean} applied
 * @property {string | null} reason Why it is not applied.
 * @property {{pid: number, name: string}[]} processes
 * @property {number} fired
 * @property {Firings[]} targets
 */

/**
 * @typedef {Definition & Status} Policy
 * @typedef {import('../types.js').Trigger} Trigger
 * @typedef {import('../types.js').Task & {trigger: Trigger}} FiredTask
 */

/**
 * @typedef {object} CheckerDraft Figures are as they were typed.
 * @property {string} type
 * @property {string} threshold
 * @property {string} period
 * @property {string} count
 * @property {string} filter "none", "list" for `uris`, or "regex".
 * @property {string[]} uris
 * @property {string} regex
 */

/**
 * @typedef {{type: string, checkers: CheckerDraft[]}} TargetDraft
 * @typedef {{service: string, duration: string, silence: string, targets: TargetDraft[]}} Draft
 */

export {};
