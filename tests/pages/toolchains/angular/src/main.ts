import { Component, provideZonelessChangeDetection } from "@angular/core";
import { bootstrapApplication } from "@angular/platform-browser";
import { remember } from "./store.js";

@Component({ selector: "app-root", template: '<button id="go" (click)="remember()">Go</button>' })
export class App {
  remember = remember;
}

bootstrapApplication(App, { providers: [provideZonelessChangeDetection()] });
