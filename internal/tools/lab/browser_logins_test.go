package lab

func loginTotals(b tab) {
	b.open("logins")
	b.WaitText("#unlimited", "360,000\t8,640,000")
	b.WaitText("#per_address", "30,000\t720,000")
	b.WaitText("#per_account", "300\t7,200")
	b.CheckLooks("lab-logins")

	b.Click(".chip[value='1']")
	b.WaitText("#headline", "and 7,200 past a limit of 5 a minute")
	b.Type("#addresses", "<b>many")
	b.WaitText("#mistake", `Addresses "<b>many": use a whole number`)

	b.open("logins?addresses=1,000,000&solver=1")
	b.WaitText("#unlimited", "86,400,000,000")
	b.CheckLooks("lab-logins-million")
}

func ownersWaits(b tab) {
	b.open("logins?addresses=1&solver=1")
	for _, c := range []struct{ click, want string }{
		{"[name=solver]", "Waits up to 57 s"},
		{".chip[value='100']", "Waits up to 2 min, and may have to solve one challenge"},
		{"[name=solver]", "Is told to wait up to 30 min, and needs a pass"},
		{".chip[value='1']", "Waits up to 57 s, and may have to solve one challenge"},
	} {
		b.Click(c.click)
		b.settle()
		b.want("guarded.querySelector('.known').innerText", "Does not wait")
		b.want("guarded.querySelector('.new').innerText", c.want)
	}
	b.WaitText("#per_account .known", "Can wait all day")
}
