# shellcheck shell=bash
growth=internal/registry
unit "budget: what fits stays" $growth/mark.go 's/p.keepWithinBudgets\(builds\)//' ./$growth MaxSizeExpiresTheLeast
unit "budget: only the rule's tags expire" $growth/budget.go 's/&& r.judges\(n\) &&/\&\&/' ./$growth MaxSizeOfSomeTags
unit "budget: an image that stays anyway" $growth/budget.go 's/ && imageOf\(n\).Garbage\(\)//' ./$growth MaxSizeExpiresTheLeast
unit "budget: a tag that frees nothing" $growth/budget.go 's/return known && before < bytes/return known \&\& before < 0/' ./$growth MaxSizeCountsEach
unit "budget: unknown pulls" $growth/budget.go 's/acting, _ := p.waitingRules\(\)/acting := p.rules/' ./$growth OnlyLooksAbandoned
unit "budget: a blank size" internal/misread/blank.go '/"maxSize":/d' ./internal/misread .
unit "growth: unknown is not new" $growth/growth/growth.go 's/known \|\| !s.Partial/known || true/' ./$growth/growth FromUnknownOnes
unit "growth: names stay text" $growth/usagepage/page.go 's|"html/template"|"text/template"|' ./$growth/usagepage NamesAsText
unit "growth: a removed row is not stored" $growth/growth/growth.go 's/if row.Bytes\(\) > 0/if true/' ./$growth/growth GrowthListsARemovedRow
