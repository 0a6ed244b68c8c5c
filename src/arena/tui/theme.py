"""The default theme, and the agent color variables that every theme receives."""

from textual.theme import Theme

DEFAULT_THEME = Theme(
    name="arena",
    primary="#7aa2f7",
    secondary="#bb9af7",
    accent="#e0af68",
    success="#73daa0",
    warning="#e0af68",
    error="#f7768e",
    foreground="#d5daf0",
    background="#14161f",
    surface="#1b1e2b",
    panel="#262a3d",
    variables={"footer-background": "#1b1e2b", "footer-key-foreground": "#7aa2f7"},
)

# (dark theme, light theme). Red and green are reserved for incorrect and correct answers.
_AGENT_COLORS = {
    "agent-0": ("#f0b35e", "#a35c00"),
    "agent-1": ("#6cb6ff", "#0b5cad"),
    "agent-2": ("#4fd6be", "#00756a"),
    "agent-3": ("#ff9ecd", "#b0246f"),
    "agent-4": ("#d8d86b", "#6b6b00"),
    "agent-5": ("#9ba8ff", "#3f46b5"),
    "agent-6": ("#ffab8a", "#b3491c"),
    "agent-7": ("#a9c4d0", "#44606e"),
    "agent-baseline": ("#c79bff", "#7434c9"),
    "agent-judge": ("#d5daf0", "#343b58"),
}
AGENT_COLOR_NAMES = tuple(_AGENT_COLORS)


def get_agent_color_variables(is_dark: bool) -> dict[str, str]:
    return {name: colors[not is_dark] for name, colors in _AGENT_COLORS.items()}
