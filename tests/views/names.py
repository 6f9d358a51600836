"""Sensor names that a page, a terminal or a spreadsheet might obey."""

HTML = "</script><img src=x onerror=alert(1)>"
TERMINAL_MARKUP = "[bold]loud[/nothing]"
FORMULA = "=1+2"
TEX = "$$x^2$$ @y"
ESCAPE = "reset\x1bc"
AWKWARD = [HTML, TERMINAL_MARKUP, FORMULA, TEX, ESCAPE]
