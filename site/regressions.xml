<?xml version="1.0" encoding="utf-8"?>
{% set base = site.settings.url or "" %}
{% set most_lines = 20 %}
<feed xmlns="http://www.w3.org/2005/Atom">
<title>{{ site.project }}: regressions</title>
<id>{{ identity(path) }}</id>
<author><name>perfwatch</name></author>
<link rel="self" href="{{ base }}{{ path }}"/>
<link rel="alternate" type="text/html" href="{{ base }}{{ addresses.INDEX }}"/>
<updated>{{ site.now.isoformat(timespec="seconds") }}</updated>
{% for group in groups %}
{% set first, others = group.regressions[0], group.regressions | length - 1 %}
<entry>
  <title>{{ group.title }}: {{ label(catalogue.series_of(first)) }} {{ changes.size(first) }}{{ " and {:,} more".format(others) if others }}{{ " (withdrawn)" if first.withdrawn else " (closed)" if not group.open else " (not yet confirmed)" if not first.confirmed }}</title>
  <id>{{ identity(names[group.page]) }}</id>
  <link rel="alternate" type="text/html" href="{{ base }}{{ group.page }}"/>
  <updated>{{ (group.updated or site.now).isoformat(timespec="seconds") }}</updated>
  <content type="text">{{ group.commit.hash[:8] }} {{ group.commit.subject }}{{ ", or {} before it".format(group.unmeasured | length | counted("unmeasured commit")) if group.unmeasured and not group.culprit }}
{% for change in group.regressions[:most_lines] %}
{{ change.name }} on {{ change.machine }}: {{ format_value(change.before, change.unit) }} → {{ format_value(change.after, change.unit) }}, {{ changes.summary(change) }}.
{% endfor %}
</content>
</entry>
{% endfor %}
</feed>
