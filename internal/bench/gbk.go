package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/millrace/millrace/internal/testrig"
)

const gbkSource = `source "spooldir" "in" {
  dir      = "inbox"
  charset  = "GBK"
  channels = [channel.buffer]
}`

var chineseWords = []string{
	"用户", "订单", "支付", "成功", "失败", "系统", "连接", "超时", "数据库", "库存", "不足", "请求", "处理", "完成", "正在", "重试", "，",
}

// chineseLog yields the same lines every time, in UTF-8. In GBK they have about 200 bytes, half of them Chinese.
func chineseLog(count int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		var line []byte
		words := func(characters int) {
			for characters > 0 {
				word := pick(random, chineseWords)
				line, characters = append(line, word...), characters-utf8.RuneCountInString(word)
			}
		}
		for i := range count {
			second := i / 1000
			line = fmt.Appendf(line[:0], "2026-03-01 %02d:%02d:%02d.%03d INFO [worker-%02d] com.example.shop.OrderService - ",
				second/3600%24, second/60%60, second%60, i%1000, random.IntN(32))
			words(25)
			line = fmt.Appendf(line, " trace=%016x n=%d ", random.Uint64(), i%10)
			words(25)
			if !yield(line) {
				return
			}
		}
	}
}

// benchGBK ships a GBK file as UTF-8, beside iconv and kcat.
func benchGBK(ctx context.Context, r *rig, out *report) error {
	if err := testrig.Require("kcat", "kcat"); err != nil {
		return err
	}
	piped := shipper{name: "iconv and kcat", ship: func(ctx context.Context, t trial, in *input) (sample, error) {
		return t.measureCommand(ctx, append([]string{"sh", "-c", `iconv -f GBK -t UTF-8 "$0" | "$@"`, in.path}, t.kcatCommand()...)...)
	}}
	encoder := simplifiedchinese.GBK.NewEncoder()
	return r.withLines(chineseLog(r.lines), encoder.Bytes, func(in *input) error {
		results, err := r.race(ctx, in, r.runs, fileShipper("spooldir, WAL channel", gbkSource, "wal"), piped)
		if err != nil {
			return err
		}
		ours, baseline := results[0], results[1]
		out.paragraph("## GBK")
		out.paragraph("%s in UTF-8, from a file in GBK that is half Chinese, acks=all. Medians and ranges of %d runs.", in, r.runs)
		out.comparison(results, baseline)
		out.targets(atMost("CPU per line ÷ that of iconv and kcat", ours.cpuOver(baseline), 0.7), rssTarget(ours))
		out.plotCPU("GBK file", results, baseline)
		return nil
	})
}
