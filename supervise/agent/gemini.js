// Gemini CLI takes hooks for one run only from an extension in the user's home folder. Node.js loads
// this file first, and it adds the folder that it lies in to the listing of those extensions. So
// nothing in the home folder changes, and Gemini CLI's own rules for extensions still apply.
const childProcess = require('node:child_process');
const EventEmitter = require('node:events');
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

const settings = SETTINGS; // filled in for each run

const extensions = path.join(process.env.GEMINI_CLI_HOME || os.homedir(), '.gemini', 'extensions');
const { existsSync } = fs;
const { readdir } = fs.promises;

fs.existsSync = (file) => file === extensions || existsSync(file);
fs.promises.readdir = async (folder, ...options) => {
  if (folder !== extensions || options.length > 0) return readdir(folder, ...options);
  const theirs = existsSync(folder) ? await readdir(folder) : [];
  return [...theirs, path.relative(folder, __dirname)];
};

// Side requests, such as for routing, are in no transcript. The object behind /stats hears of them, with
// or without telemetry, so their counts are logged from there, in the transcript's form.
function logSideRequest({ 'event.name': name, role, model, usage }) {
  if (name !== 'gemini_cli.api_response' || !role?.startsWith('utility')) return;
  const tokens = {
    input: usage.input_token_count, cached: usage.cached_content_token_count, tool: usage.tool_token_count,
    output: usage.output_token_count, thoughts: usage.thoughts_token_count,
  };
  fs.appendFileSync(path.join(__dirname, 'side.jsonl'), JSON.stringify({ timestamp: new Date(), model, tokens }) + '\n');
}

const { init } = EventEmitter;
EventEmitter.init = function (...options) {
  if (this.constructor?.name === 'UiTelemetryService' && this.addEvent) {
    const { addEvent } = this;
    this.addEvent = (event, ...rest) => {
      try {
        logSideRequest(event);
      } catch {} // the agent goes on, whatever befalls our log
      return addEvent.call(this, event, ...rest);
    };
  }
  return init.apply(this, options);
};

const connect = () => net.connect(settings.address.replace(/^@/, '\0')).on('error', () => {});

// relay does what our hook's process would, and looks like one to Gemini CLI.
function relay() {
  const socket = connect().setEncoding('utf8');
  const child = Object.assign(new EventEmitter(), { stdin: socket, stdout: new EventEmitter(), kill: () => socket.destroy() });
  let reply = '';
  socket.on('data', (data) => (reply += data));
  socket.on('close', () => {
    if (reply.startsWith('{')) child.stdout.emit('data', reply);
    child.emit('close', 0);
  });
  socket.write('report\n');
  return child;
}

// Node.js takes long to fork, so our hook runs in this process once the socket has proved to be in reach.
// It is ours only while the supervisor lives.
function relayHooks() {
  const { spawn } = childProcess;
  let reached = false;
  const probe = connect().unref().on('connect', () => {
    reached = true;
    probe.destroy();
  });
  childProcess.spawn = (...call) => (reached && call[1]?.at?.(-1) === settings.hook && existsSync(settings.self) ? relay() : spawn(...call));
  syncBuiltinESMExports();
}

// Gemini CLI starts itself once more. That second process runs the tools, which must not load this file.
if (process.env.GEMINI_CLI_NO_RELAUNCH) {
  relayHooks();
  const rest = (process.env.NODE_OPTIONS ?? '').replace(/--require "[^"]*audit-gemini-\d+\/preload\.cjs" ?/, '');
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}
