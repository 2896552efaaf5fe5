// A test replaces this with `with-transformers.js`.
export const embed = () => "no model";
