package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/weir/weir/internal/tools/replay"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// replayProgress draws a bar for the bytes read and then one for the requests judged,
// if its output is a terminal.
type replayProgress struct {
	out       io.Writer
	bar       *progressbar.ProgressBar
	isJudging bool
}

func newReplayProgress(out io.Writer) *replayProgress { return &replayProgress{out: out} }

// logs finds every file at once, so that a mistyped name does not come to light after a long wait.
func (p *replayProgress) logs(paths []string, stdin io.Reader) (logs []replay.Log, err error) {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	size, sizeKnown := int64(0), true
	for _, path := range paths {
		if path == "-" {
			logs, sizeKnown = append(logs, p.log("standard input", func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil })), false
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder: name the logs in it, as in %s/access.log*", path, path)
		}
		size, sizeKnown = size+info.Size(), sizeKnown && info.Mode().IsRegular()
		logs = append(logs, p.log(path, func() (io.ReadCloser, error) { return os.Open(path) }))
	}
	if !sizeKnown || size == 0 {
		size = -1
	}
	p.begin("Reading", size, progressbar.OptionShowBytes(true))
	return logs, nil
}

func (p *replayProgress) log(name string, open func() (io.ReadCloser, error)) replay.Log {
	return replay.Log{Name: name, Open: func() (io.ReadCloser, error) {
		file, err := open()
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(file, p), file}, err
	}}
}

// Write counts bytes that were read. A log may have grown past the size that the bar expects.
func (p *replayProgress) Write(read []byte) (int, error) {
	_ = p.bar.Add(len(read))
	return len(read), nil
}

func (p *replayProgress) begin(stage string, total int64, options ...progressbar.Option) {
	p.bar = progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetWriter(p.out), progressbar.OptionSetVisibility(isTerminal(p.out)), progressbar.OptionSetDescription(stage),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(30),
		progressbar.OptionClearOnFinish())...)
}

func (p *replayProgress) judging(done, total int64) {
	if !p.isJudging {
		p.isJudging = true
		p.clear()
		p.begin("Judging", total)
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

func (p *replayProgress) clear() { _ = p.bar.Clear() }
