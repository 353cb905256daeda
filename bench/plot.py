"""Draws the added time of each tool as an SVG bar chart."""

from html import escape

LEFT, WIDTH, ROW = 250, 420, 15
STYLE = ("text{font:12px sans-serif;fill:#222}.name{font-weight:bold}.tool{text-anchor:end}"
         "rect{fill:#aab2bd}.mpitrace{fill:#0072b2}.page{fill:#fff}")


def bars(floor: float, groups: dict[str, dict[str, float]]) -> str:
    scale = WIDTH / max(value for group in groups.values() for value in group.values())
    y = 22
    parts = [f'<text class="name" x="12" y="{y}">Nanoseconds added to each MPI call '
             f"(reading the clock twice takes {floor:.0f})</text>"]
    for name, group in groups.items():
        y += 10
        parts.append(f'<text x="12" y="{y + ROW}">{escape(name.replace(",", ", "))}</text>')
        for tool, value in sorted(group.items(), key=lambda item: item[1]):
            y += ROW
            parts += [f'<text class="tool" x="{LEFT - 6}" y="{y}">{escape(tool)}</text>',
                      f'<rect class="{escape(tool)}" x="{LEFT}" y="{y - 10}" '
                      f'width="{max(value, 0) * scale:.1f}" height="12"/>',
                      f'<text x="{LEFT + value * scale + 5:.1f}" y="{y}">{value:.0f}</text>']
    size = f'width="{LEFT + WIDTH + 50}" height="{y + 14}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', f"<style>{STYLE}</style>",
                      f'<rect class="page" {size}/>', *parts, "</svg>\n"])
