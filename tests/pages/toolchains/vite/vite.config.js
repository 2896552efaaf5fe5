export default { base: "/shop/", build: { outDir: "www" } };
