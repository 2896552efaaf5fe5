import { Component } from "react";

export default class Meter extends Component {
  state = { readings: [] };

  read = () => {
    const reading = new Float64Array(800);
    this.setState({ readings: [...this.state.readings, reading] }); // fault
    // fix: this.setState(({ readings }) => ({ readings: readings.slice(-4) }));
  };

  render() {
    return <input type="button" id="go" value="Go" onClick={this.read} />;
  }
}
