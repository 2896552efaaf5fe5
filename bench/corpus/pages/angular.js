// Angular. The mistake: a component subscribes to a subject that outlives it, and never unsubscribes.
import "@angular/compiler";
import { Component, createComponent, enableProdMode } from "@angular/core";
import { createApplication } from "@angular/platform-browser";
import { BehaviorSubject } from "rxjs";
import { leaking, onStep, series, stage } from "./page.js";

const zoom = new BehaviorSubject(2);

class Chart {
  ngOnInit() {
    this.subscription = zoom.subscribe((factor) => (this.top = factor * this.points[0])); // leaks
  }

  ngOnDestroy() {
    if (!leaking) this.subscription.unsubscribe();
  }
}
Component({ selector: "app-chart", template: "<p>Top: {{ top }}</p>" })(Chart);

enableProdMode();
const application = await createApplication();
let chart;

onStep((step) => {
  chart?.destroy();
  chart = createComponent(Chart, { environmentInjector: application.injector });
  chart.instance.points = series(Float32Array, 32_768, step);
  stage.replaceChildren(chart.location.nativeElement);
  application.attachView(chart.hostView);
  application.tick();
  return stage.textContent;
});
