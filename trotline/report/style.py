"""The report's style sheet."""

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2530; background: #fff; max-width: 1160px; margin: 0 auto;
  padding: 24px; overflow-wrap: anywhere }
h1 { font-size: 28px; margin: 0 0 4px }
h2 { font-size: 20px; margin: 32px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #d5dae1 }
h3 { font-size: 16px; margin: 20px 0 6px }
p { margin: 6px 0 }
nav { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-bottom: 12px }
a { color: #0b62a4; text-decoration: none }
img { max-width: 100% }
small, .note, .same, footer, summary { color: #5c6674 }
footer { margin-top: 32px; font-size: 13px }
summary { cursor: pointer; margin: 4px 0 }
.note { font-size: 13.5px }
.notice { background: #fff7e3; border-left: 4px solid #e69f00; padding: 6px 12px; margin: 12px 0 }
.verdict { background: #fdeee8; border-left: 4px solid #d55e00; padding: 8px 12px; margin: 12px 0 }
.verdict.ready { background: #e8f6f0; border-color: #009e73 }
.verdict ul { margin: 4px 0; padding-left: 20px }
.pairs { display: flex; flex-wrap: wrap; gap: 0 18px; margin: 0 }
.tiles { display: flex; flex-wrap: wrap; gap: 10px; margin: 12px 0 }
.tiles div { background: #f1f4f8; border-radius: 6px; padding: 8px 14px; max-width: 420px }
.tiles small { display: block }
.tiles b { font-size: 22px }
.key { margin-right: 16px }
.key i { display: inline-block; width: 14px; height: 4px; margin-right: 6px; vertical-align: middle }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); gap: 10px 16px }
.pair { display: flex; flex-wrap: wrap; gap: 8px 28px; align-items: flex-start }
.pair > div { flex: 1 1 480px }
.clip { flex: 0 1 416px }
.clip img { border-radius: 6px }
figure { margin: 0; break-inside: avoid }
figcaption { font-size: 13px; font-weight: 600 }
svg { display: block; width: 100%; font-size: 10.5px }
svg line { stroke: #e6e9ee }
svg text { fill: #5c6674 }
svg .x { text-anchor: middle }
svg .y { text-anchor: end; dominant-baseline: central }
svg .raw { opacity: 0.2; stroke-width: 1 }
svg polyline { fill: none; stroke-width: 1.4; stroke-linejoin: round }
svg polygon { opacity: 0.18 }
svg .seed { opacity: 0.55 }
.pair > figure:not(.clip) { flex: 0 1 340px }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; overflow-wrap: normal; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: baseline; padding: 4px 22px 4px 0; border-bottom: 1px solid #e6e9ee }
.even td, .even th { overflow-wrap: anywhere; min-width: 110px }
.even td:first-child { white-space: nowrap }
td summary { margin: 0; font-size: 13px }
td > span > small { display: block }
.checks td:first-child { overflow-wrap: anywhere }
@media (max-width: 600px) {
  body { padding: 12px }
  th, td { padding-right: 10px }
  .tiles div { flex: 1 1 120px }
  .pair svg { font-size: 17px }
}
"""
