// This has to run before any polyfill is loaded, so it is a module of its own.
import configure from "core-js/configurator";

configure({ usePolyfill: ["Promise", "Map", "Set", "WeakMap", "WeakSet"] });
