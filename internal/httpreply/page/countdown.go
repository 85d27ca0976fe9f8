package page

import (
	_ "embed" // for the style and the script
	"html"
	"strconv"
)

var (
	// CountdownStyle draws the class "countdown": a box with a status and a progress bar.
	//
	//go:embed countdown.css
	CountdownStyle string
	// CountdownScript runs a Countdown.
	//
	//go:embed countdown.js
	CountdownScript string

	// Waiting is the layout for a body that holds one Countdown. When the wait ends, the
	// element with the id "back" gets the focus, if there is one.
	Waiting = New(Options{Style: CountdownStyle, Scripts: []string{CountdownScript}})
)

// Countdown returns HTML that counts seconds down below a lead such as "Try again in".
// Without JavaScript it is one sentence, which ends with the wait in words.
func Countdown(lead string, seconds int64, inWords string) string {
	lead = html.EscapeString(lead)
	return `<div class="countdown" data-seconds="` + strconv.FormatInt(seconds, 10) + `" data-lead="` + lead + `">` +
		`<p role="status">` + lead + " " + html.EscapeString(inWords) + `.</p>` +
		`<p role="timer" hidden></p><progress value="0" aria-hidden="true" hidden></progress></div>`
}
