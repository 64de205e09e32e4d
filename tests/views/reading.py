"""A report as its reader sees it."""

import html
import re


def visible_text(report):
    body = report.rpartition("</head>")[2]
    return html.unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", body, flags=re.S))
