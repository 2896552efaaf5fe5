/** The address says which of them the application has: dispose, listener, canvas, list, url. */
export const has = (bug) => new URLSearchParams(location.search).has(bug);
