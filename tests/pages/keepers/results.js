export const results = [];
