// Which limits cost only samples.

const SAMPLE_LIMITS = ['samples_per_second', 'sampled_edges', 'history_samples', 'sample_decompression', 'sample_memory'];

/**
 * Whether it only skips or cuts samples, and leaves every figure exact.
 * @param {string} name A key of `limits_hit`.
 */
export function isSampleLimit(name) {
  return SAMPLE_LIMITS.includes(name);
}
