// One session: its figures, its timeline, and what it came to.

import { download, get } from './api.js';
import { h } from './dom.js';
import { baseName, clock, commandLine, cost, count, duration, ending, failed, number, path, short, tokens, when } from './format.js';
import { badge, button, card, figures, link, more, nothingYet, outcome, scores, sessionState, toggle } from './parts.js';
import { coverage } from './sessions.js';
import { stepItem } from './step.js';

export async function session(page) {
  const { id, call } = page.values, { state, routine } = page;
  state.open ??= new Map(call ? [[call, 100]] : []); // the rows that each open step may have
  const timeline = await get('timeline', { session: id, routine, call, steps: state.steps, most: state.most });
  if (!timeline) return nothingYet();
  const { story, steps, totals, files } = timeline;
  const bodies = await Promise.all(steps.map(step => state.open.has(step.tool_call_id) &&
    get('step', { session: story.session_id, routine, call: step.tool_call_id, most: state.open.get(step.tool_call_id) })));
  const context = { page, story, totals, files, path: whole => path(whole, page.pulse.home, story.project) };
  return [
    head(page, story),
    figures(
      ['Tool calls', number(story.tool_calls), count(story.processes, 'process', 'processes')],
      ['Files changed', (story.files_estimated ? '~' : '') + number(story.files_changed), story.start_unknown ? 'project unknown' : `${number(files.project?.total ?? 0)} in the project`],
      ['Warnings', number(story.warnings), story.start_unknown ? 'mode unknown' : story.enforce ? 'enforced' : 'observed only', story.warnings ? 'warn' : ''],
      ['Cost', cost(story), story.requests ? `${short(tokens(story))} tokens` : 'no usage recorded'],
      ['Length', duration(story.duration_ms), count(story.records, 'record')]),
    h('.columns',
      h('section.card',
        h('header', h('h2', 'Timeline'), toggle('Show routine activity', routine, page.switchRoutine)),
        story.from && h('p.aside', `This session is long, so what its calls ran is shown from ${when(story.from)} on. Search finds what came before.`),
        story.truncated && h('p.aside', 'A list has been cut at its limit. Search finds every record.'),
        story.partial && h('p.aside', 'The session’s first records are left out: they have been deleted, archived elsewhere or rotated away.'),
        totals.steps > steps.length && more(`Show ${count(totals.steps - steps.length, 'earlier call')}`, () => page.set({ steps: steps.length * 3 })),
        steps.length ? h('ol.steps', steps.map((step, i) => stepItem(context, step, bodies[i]))) : h('p.aside', 'No tool call is recorded.')),
      h('.side', sections(context))),
  ];
}

function head(page, story) {
  return h('.heading',
    h('.title',
      h('h1', baseName(story.project) || 'Unknown project', sessionState(story), story.offline && badge('plain', 'offline')),
      h('p.muted.line',
        h('a', { href: link('sessions', { project: story.project }) }, path(story.project, page.pulse.home)),
        ` · ${when(story.start)} · `, h('span.mono', story.session_id.slice(0, 8)), ' · ',
        h('span.mono', { title: commandLine(story.argv) }, commandLine(story.argv)))),
    h('.controls', button('Download as evidence', () => download({ session: story.session_id }).catch(error => page.tell(error.message)))));
}

function sections({ page, story, totals, files, path }) {
  const section = (title, name, item) => totals[name] > 0 && card(title, number(totals[name]),
    h('ul.items', story[name].map(each => h('li', item(each)))),
    totals[name] > story[name].length && more('Show more', () => page.set({ most: story[name].length * 5 })));
  // Each entry that a tool call caused leads to that call.
  const entry = (origin, what, ...rest) => [
    h(origin.tool_call_id ? 'a.what.mono' : 'span.what.mono',
      { href: Boolean(origin.tool_call_id) && link('session', { id: story.session_id, call: origin.tool_call_id }), title: what }, what),
    rest];
  const times = n => n > 1 && h('span.muted', `×${number(n)}`);
  const fileItem = file => h('li',
    h(`span.op.${file.change}`, file.change || 'changed'),
    h('a.what.mono', { href: link('search', { q: file.path, type: 'file_write', session: story.session_id }), title: file.path },
      file.from && path(file.from) + ' → ', path(file.path), file.count > 1 && '/'),
    file.count > 1 && h('span.muted', count(file.count, 'file')));
  const words = text => text.replace(/(?<=^| )\/\S+/g, path);
  return [
    section('Warnings', 'findings', f => [entry(f, words(f.summary), times(f.count), outcome(f.decision)), scores(f.decision)]),
    section('Gaps', 'blind_spots', spot => h('span', spot.reason, spot.records_lost > 0 && ` (${count(spot.records_lost, 'record')} lost)`)),
    story.survivors.length > 0 && card('Survivors', '', h('ul.items', story.survivors.map(s =>
      h('li', h('span.what.mono', `${s.name} [${s.pid}]`), s.running ? badge('live', 'running') : badge('plain', 'ended'))))),
    Object.entries({ project: 'In the project', outside: 'Outside the project', unknown: 'Files changed', temporary: 'In temporary folders' }).map(([place, title]) =>
      files[place] && card(title, count(files[place].total, 'file'), h('ul.items', files[place].lines.map(fileItem)))),
    section('Connections', 'contacts', c => entry(c, c.address, h('span.muted', c.program), times(c.count), c.refused && badge('bad', 'refused'))),
    section('Tests', 'tests', run => entry(run, commandLine(run.argv ?? [run.program]),
      run.edits_after > 0 && badge('warn', `${count(run.edits_after, 'edit')} since`),
      run.ended ? badge(failed(run) ? 'bad' : run.exit_code === 0 ? 'good' : 'plain', ending(run)) : badge('plain', 'not ended'))),
    section('Permissions', 'permissions', p => entry(p, p.tool_summary ?? p.tool_name ?? p.reason ?? clock(p.timestamp),
      badge({ allow: 'good', deny: 'bad' }[p.answer] ?? 'plain', `${p.answer} by ${p.by}`))),
    story.models.length > 0 && card('Models', '', h('ul.items', story.models.map(m =>
      h('li', h('span.what.mono', m.model), h('span.muted', `${short(tokens(m))} tokens`), cost(m))))),
    card('Coverage', coverage(story), h('ul.items',
      h('li', story.start_unknown ? 'The session’s first record is gone.' : story.coverage.join(', ') || 'nothing'),
      story.erased > 0 && h('li', `${count(story.erased, 'record')} erased`))),
  ];
}
