// The list of sessions.

import { get } from './api.js';
import { h } from './dom.js';
import { baseName, cost, count, duration, number, path, when } from './format.js';
import { badge, empty, heading, link, more, nothingYet, sessionState, table } from './parts.js';

export function coverage(session) {
  if (session.gaps) return badge('bad', count(session.gaps, 'gap'));
  if (session.start_unknown) return badge('warn', 'unknown');
  if (!session.coverage.includes('processes')) return badge('warn', 'untraced');
  const lacking = ['tools', 'usage', 'files', 'network'].filter(kind => !session.coverage.includes(kind));
  return h('span.muted', lacking.length ? 'no ' + lacking.join(', ') : 'full');
}

const columns = [
  ['Session', 'wide'], ['Agent', 'optional'], ['Started'], ['Length', 'right.optional'], ['Calls', 'right.optional'], ['Files', 'right.optional'],
  ['Warnings', 'right'], ['Cost', 'right.optional'], ['Coverage', 'optional'], ['State', 'right.minor'],
];

function row(session, home) {
  return {
    key: session.session_id,
    cells: [
      h('a.cover', { href: link('session', { id: session.session_id }), 'data-row': '', title: path(session.project, home) },
        h('b', baseName(session.project) || 'Unknown project'),
        h('.mono.muted.line', session.session_id.slice(0, 8), ' · ', session.command)),
      session.agent,
      when(session.start),
      duration(session.duration_ms),
      number(session.tool_calls),
      (session.files_estimated ? '~' : '') + number(session.files_changed),
      session.warnings ? badge('warn', number(session.warnings)) : h('span.muted', '0'),
      cost(session),
      coverage(session),
      sessionState(session),
    ],
  };
}

export async function sessions(page) {
  const { project } = page.values, most = page.state.most ?? 50;
  const found = await get('sessions', { project, most });
  const title = heading('Sessions', project && h('a.button', { href: link('sessions') }, `Only ${path(project, page.pulse.home)} ×`));
  if (!found?.items.length) return [title, project ? h('.card', empty('No session is in this project')) : nothingYet()];
  return [title, h('.card',
    table(columns, found.items.map(session => row(session, page.pulse.home))),
    found.more && more('Show earlier sessions', () => page.set({ most: most * 3 })))];
}
