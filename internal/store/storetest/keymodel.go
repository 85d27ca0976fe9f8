package storetest

import (
	"maps"
	"math/big"

	"github.com/weir/weir/internal/algo"
)

// keyModel is one key under changing numbers: a model for the window or rate in force, and
// one for each that it has left.
type keyModel struct {
	*model
	aside map[string]asideModel
	until int64 // when those set aside are forgotten
	cutAt int64 // of the last refund or change of rate, with which a bucket's charge can tie
}

type asideModel struct {
	*model       // nil while it is in force
	window int64 // of the rule that entered it, or 0
}

// scaleOf names the numbers that rules must have in common to share a count.
func scaleOf(rule algo.Rule) string {
	if rule.Kind == algo.Bucket {
		return big.NewRat(rule.Limit, rule.Window).String()
	}
	return algo.Rate{Window: rule.Rate().Window, Monthly: rule.Monthly}.String() + rule.Zone.String()
}

func (k *keyModel) clone() *keyModel {
	return &keyModel{k.model.clone(), maps.Clone(k.aside), k.until, k.cutAt}
}

func (k *keyModel) noteEnd(now int64) {
	k.until = max(k.until, now+k.model.until(k.rule.Capacity, now).Microseconds())
}

func (k *keyModel) advance(rule algo.Rule, now int64) {
	if k.until <= now {
		k.aside = map[string]asideModel{}
	}
	from, to := scaleOf(k.rule), scaleOf(rule)
	k.model.advance(k.rule, now)
	live := k.used(now).Sign() > 0
	if from == to || !live && len(k.aside) == 0 {
		k.model.advance(rule, now)
		return
	}
	var leftWindow int64
	if live {
		leftWindow = k.aside[from].window
		k.aside[from] = asideModel{k.model.clone(), leftWindow}
		k.noteEnd(now)
	}
	k.model.advance(rule, now)
	own, known := k.aside[to]
	if known {
		resumed := &model{rule: rule}
		if own.model != nil {
			resumed = own.clone()
		}
		resumed.advance(rule, now)
		if rule.Kind != algo.Bucket || leftWindow != rule.Window || resumed.used(now).Cmp(k.used(now)) > 0 {
			k.model = resumed
		}
	}
	if own.window == 0 {
		own.window = rule.Window
	}
	k.aside[to], k.cutAt = asideModel{nil, own.window}, now
	k.noteEnd(now)
}

func (k *keyModel) reset() {
	k.model.reset()
	k.until = 0
}
