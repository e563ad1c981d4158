# A condition's name lists its covariates, so 02-bg-nt counts as Bag, Night and Overall.
match: substring
gallery: [00-nm]
probes:
  Normal: [01-nm]
  Bag: [bg]
  Clothing: [cl]
  Carrying: [cr]
  Umbrella: [ub]
  Uniform: [uf]
  Occlusion: [oc]
  Night: [nt]
  Overall: ["01", "02", "03", "04"]
same_view: exclude
