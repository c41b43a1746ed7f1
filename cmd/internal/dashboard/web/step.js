// A tool call, which opens into its processes, files and connections.

import { h } from './dom.js';
import { baseName, clock, commandLine, count, duration, ending, failed, inputText, number } from './format.js';
import { badge, flagged, more, outcome, scores } from './parts.js';

function tone(step, story) {
  if (flagged(step.decision)) return ['denied', 'timed_out'].includes(step.decision.outcome) ? 'bad' : 'warn';
  if (step.activity.flagged) return 'warn';
  if (step.is_error) return 'bad';
  return step.tool_name && !step.ended && story.running ? 'live' : '';
}

export function stepItem(context, step, body) {
  const { page, story } = context, { open } = page.state, id = step.tool_call_id, did = step.activity;
  const onclick = () => {
    if (!open.delete(id)) open.set(id, 100);
    page.set({});
  };
  const counts = [[did.processes, 'process', 'processes'], [did.files, 'file'], [did.connections, 'connection']].filter(([n]) => n);
  return h(`li.step.${tone(step, story)}.${id === page.values.call ? 'target' : ''}`, { key: id },
    h('button.call', { onclick, 'aria-expanded': String(Boolean(body)), 'data-row': '' },
      h('time.mono.muted', clock(step.timestamp)),
      h('span.dot'),
      h('b.tool', step.tool_name || 'Outside tool calls'),
      h('span.mono.line', step.summary.startsWith('/') && !step.summary.includes(' ') ? context.path(step.summary) : step.summary),
      h('span.end',
        outcome(step.decision) ?? (did.flagged > 0 ? badge('warn', 'flagged') : step.is_error && badge('bad', 'failed')),
        h('span.muted.optional', counts.map(each => count(...each)).join(' · ')),
        step.tool_name && h('span.length.muted', step.ended ? duration(step.duration_ms) : story.running ? 'running' : 'not ended'))),
    body && stepBody(context, body));
}

function stepBody(context, { step, processes, activity }) {
  const { page } = context, { open } = page.state, id = step.tool_call_id;
  const field = (name, ...content) => h('.field', { key: name }, h('h3', name), h('', content));
  const input = inputText(step.input) || step.summary;
  return h('.inside',
    step.decision && field('Decision', scores(step.decision) ?? h('span.muted', 'score 0, allow: no filter matched')),
    input && field('Input', h('pre', input)),
    field('Activity',
      processes.length > 0 && h('ul.tree', processes.map(node => processItem(context, node))),
      activity.omitted > 0 && more(`Show more (${number(activity.omitted)} left)`, () => {
        open.set(id, open.get(id) * 5);
        page.set({});
      }),
      activity.routine > 0 && h('p.muted', `${count(activity.routine, 'routine event')} hidden`),
      !processes.length && !activity.routine && h('p.muted', 'No process, file change or connection is recorded.')),
    step.output_snippet && field('Output', h('pre', step.output_snippet)));
}

function processItem(context, { process, children }) {
  const argv = process.argv ?? [process.program];
  const command = commandLine([argv[0].startsWith('/') ? baseName(argv[0]) : argv[0], ...argv.slice(1)]);
  return h('li',
    h('.node',
      h('span.mono.muted', '$'),
      h('span.mono.clamp', { title: commandLine(argv) }, command),
      outcome(process.decision),
      failed(process) && badge('bad', ending(process)),
      h('span.pid.muted', { title: 'Process id' }, process.pid)),
    scores(process.decision),
    h('ul', process.events?.map(event => eventItem(context, event)), children.map(child => processItem(context, child))));
}

function eventItem({ path }, event) {
  const ends = [path(event.target), event.from && path(event.from)].filter(Boolean);
  return h(event.routine ? 'li.muted' : 'li',
    h('.node',
      h(`span.op.${event.op}`, event.op),
      h('span.mono.clamp', { title: event.target }, (event.op === 'rename' ? ends.reverse() : ends).join(' → ')),
      outcome(event.decision),
      event.futile && badge('plain', 'failed')),
    scores(event.decision));
}
