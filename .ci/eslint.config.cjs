// CommonJS, so that NODE_PATH can point at the linters installed under target/.
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [js.configs.recommended, { languageOptions: { globals: globals.node } }];
