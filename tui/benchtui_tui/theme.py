"""The app's colours. Its greys are neutral, so that they stay apart in a 256-colour terminal."""

from textual.theme import Theme

THEME = Theme(
    name="benchtui",
    primary="#5fafff",
    secondary="#8a8a8a",
    accent="#ffaf5f",
    success="#87d787",
    warning="#ffd75f",
    error="#ff5f5f",
    foreground="#dadada",
    background="#121212",
    surface="#262626",
    panel="#303030",
    variables={
        "border-blurred": "#4e4e4e",
        "block-cursor-background": "#005f87",
        "block-cursor-foreground": "#ffffff",
        "block-cursor-blurred-background": "#303030",
        "footer-background": "#262626",
        "footer-key-foreground": "#5fafff",
        "scrollbar": "#585858",
        "scrollbar-background": "#1c1c1c",
    },
)
