package render

import (
	_ "embed" // for the page's template and styles
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/tools/replay"
)

var (
	//go:embed report.html
	source string
	//go:embed report.css
	style string
)

var body = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"number": number, "count": count, "share": share, "stamp": stamp, "policy": policy, "withBurst": withBurst,
		"whom": whom, "slotLength": slotLength, "worst": worst, "undecided": undecided, "peak": peak,
		"onlyShadow": onlyShadow, "logs": logs, "bans": bans,
		"trafficPlot": trafficPlot, "refusalPlot": refusalPlot, "peakPlot": peakPlot,
	}).Parse(source))
})

// HTML writes the report as one page that has no script and needs no other file.
func HTML(out io.Writer, r *replay.Report) error {
	var filled strings.Builder
	if err := body().Execute(&filled, r); err != nil {
		return err
	}
	_, err := io.WriteString(out, page.New(page.Options{Tool: "Replay", Style: style}).Render("Weir replay", filled.String()))
	return err
}
