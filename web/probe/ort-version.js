// The version of ort-web, wherever it is bundled. As it loads, it defines `env.versions.web`.
{
  /** @param {any} versions @param {unknown} name */
  const defined = (versions, name) => {
    if (name !== "web" || typeof versions.common !== "string" || typeof versions.web !== "string") return;
    ortmemProbe.note(`ort_version:${versions.web.slice(0, 80)}`);
  };
  Object.defineProperty = new Proxy(Object.defineProperty, {
    apply(target, self, args) {
      const result = Reflect.apply(target, self, args);
      defined(result, args[1]);
      return result;
    },
  });
}
