/** Each state sets `--tone` and `--wash`, and everything that shows a state draws with those two. */
export const STYLE = `
:root { color-scheme: light dark; --ink:#1f2328; --soft:#59636e; --line:#d8dee4; --card:#fff; --page:#f6f8fa; --tone:#8c959f; }
@media (prefers-color-scheme: dark) { :root { --ink:#e6edf3; --soft:#9198a1; --line:#30363d; --card:#151b23; --page:#0d1117; } }
* { box-sizing:border-box; --wash:color-mix(in srgb, var(--tone) 13%, var(--card)); }
.succeeded { --tone:#2a9149; } .running { --tone:#2f7de1; } .failed, .timed-out { --tone:#dc3d43; } .lost { --tone:#dd9a12; }
.cancelled, .terminated { --tone:#9061d9; } .upstream-failed { --tone:#c98a6b; } .pending, .skipped, .excluded, .span { --tone:#8c959f; }
body { margin:0 auto; max-width:1180px; padding:28px 24px; background:var(--page); color:var(--ink); font:14px/1.5 system-ui, sans-serif; overflow-wrap:anywhere; }
h1 { margin:0; font-size:26px; line-height:1.3; } h1 small { font-size:inherit; font-weight:400; color:var(--soft); }
h2 { margin:0 0 12px; font-size:15px; } h3 { margin:0; font-size:14px; } p { margin:6px 0; } a { color:#2f7de1; }
code, pre { font:12px/1.5 ui-monospace, monospace; }
pre { margin:8px 0 0; padding:10px 12px; max-height:340px; overflow:auto; white-space:pre-wrap; border-radius:6px; background:#161b22; color:#e6edf3; }
header { display:flex; flex-wrap:wrap; gap:6px 14px; align-items:center; } header a { margin-left:auto; }
section { margin-top:16px; padding:16px 20px; border:1px solid var(--line); border-radius:10px; background:var(--card); }
dl { display:flex; flex-wrap:wrap; gap:8px 36px; margin:14px 0 0; } dt { color:var(--soft); font-size:12px; } dd { margin:0; }
table { width:100%; border-collapse:collapse; } th { color:var(--soft); font-size:12px; font-weight:500; }
th, td { padding:5px 16px 5px 0; text-align:left; vertical-align:top; overflow-wrap:break-word; } td { border-top:1px solid var(--line); }
.sizing { margin:6px 0 14px; } .sizing th { width:120px; padding-top:7px; border-top:1px solid var(--line); }
summary { cursor:pointer; color:var(--soft); } .note, footer { color:var(--soft); } footer { margin-top:16px; font-size:12px; }
.pill { padding:2px 10px; border-radius:20px; background:var(--wash); box-shadow:inset 0 0 0 1px var(--tone); font-size:12px; font-weight:600; white-space:nowrap; }
header .pill { padding:3px 14px; background:var(--tone); color:#fff; font-size:14px; }
.dot { display:inline-block; width:8px; height:8px; margin-right:6px; border-radius:50%; background:var(--tone); }
.dash { display:inline-block; width:14px; height:2px; margin:0 6px 3px 0; background:var(--tone); }
.counts { display:flex; flex-wrap:wrap; gap:0 14px; } .legend { display:flex; flex-wrap:wrap; gap:0 18px; margin:12px 0 0; color:var(--soft); font-size:12px; }
.trouble { margin-top:14px; padding-left:14px; border-left:3px solid var(--tone); } .trouble .pill { margin-left:6px; }
.graph { max-height:1400px; overflow:auto; } .graph svg { display:block; margin:auto; height:auto; width:clamp(calc(var(--width) * .6), 100%, var(--width)); }
.graph .graph > polygon { fill:none; } .node path { fill:var(--wash); stroke:var(--tone); } .node text { fill:var(--ink); } .node text + text { fill:var(--soft); font-size:9px; }
.node.critical path { stroke-width:2; } .node.skipped, .node.excluded { opacity:.6; } .edge { opacity:.6; }
.edge.critical { opacity:1; } .edge.critical path { stroke:var(--ink); stroke-width:1.6; } .edge.critical polygon { fill:var(--ink); stroke:var(--ink); }
.gantt { --name:min(220px, 30vw); --time:110px; --row:26px; position:relative; padding-top:24px; font-size:13px; } .gantt.dense { --row:15px; font-size:11px; }
.axis { position:absolute; inset:20px var(--time) 0 var(--name); } .axis > * { position:absolute; top:0; bottom:0; text-decoration:none; }
.axis i { border-left:1px solid var(--line); } .axis b { position:absolute; top:-20px; translate:-50%; color:var(--soft); font:11px system-ui, sans-serif; white-space:nowrap; }
.axis u { background:repeating-linear-gradient(135deg, var(--line) 0 1px, transparent 1px 7px); } .axis u b { top:8px; left:50%; padding:4px 0; background:var(--card); writing-mode:vertical-rl; }
.row { position:relative; display:grid; grid-template-columns:var(--name) 1fr var(--time); height:var(--row); line-height:var(--row); } .row:hover { background:#8c959f22; }
.name { padding-right:10px; overflow:hidden; text-overflow:ellipsis; white-space:nowrap; } .item .name { padding-left:14px; color:var(--soft); }
.time { color:var(--soft); text-align:right; white-space:nowrap; } .row.critical { font-weight:700; } .row.critical .time { color:var(--ink); }
.lane { position:relative; } .lane i { position:absolute; top:20%; height:60%; min-width:3px; border-radius:3px; background:var(--tone); box-shadow:0 0 0 .5px var(--card); }
.lane .span { top:calc(50% - 1px); height:2px; } .row:not(.critical) .lane .succeeded { background:color-mix(in srgb, var(--tone) 60%, var(--card)); }
.path { display:flex; flex-wrap:wrap; gap:8px 0; margin:0; padding:0; list-style:none; } .path li + li::before { content:'→'; margin:0 8px; color:var(--soft); }
.path small { margin-left:6px; color:var(--soft); font-size:inherit; font-weight:400; } .path .pill { white-space:normal; }
`;
