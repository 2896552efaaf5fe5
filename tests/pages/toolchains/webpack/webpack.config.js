const path = require("node:path");
const HtmlWebpackPlugin = require("html-webpack-plugin");

module.exports = {
  output: { path: path.resolve(__dirname, "public") },
  plugins: [new HtmlWebpackPlugin({ templateContent: "<button id=go>Go</button>" })],
};
