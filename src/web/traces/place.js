// The part of the address that names a trace.

/** Spread this into a move first, to clear the open trace's settings. */
export const NO_TRACE = { page: 'traces', traces_of: '', trace: '', tree: '', span: '', part: '', by: '', pid: '', find: '', zoom: '' };
