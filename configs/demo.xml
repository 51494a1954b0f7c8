<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>Demo Wiki</sitename>
    <dbname>demowiki</dbname>
    <base>https://demo.example/wiki/Main_Page</base>
    <case>first-letter</case>
    <namespaces>
      <namespace key="-2" case="first-letter">Media</namespace>
      <namespace key="-1" case="first-letter">Special</namespace>
      <namespace key="0" case="first-letter" />
      <namespace key="1" case="first-letter">Talk</namespace>
      <namespace key="2" case="first-letter">User</namespace>
      <namespace key="4" case="first-letter">Project</namespace>
      <namespace key="6" case="first-letter">File</namespace>
      <namespace key="10" case="first-letter">Template</namespace>
      <namespace key="14" case="first-letter">Category</namespace>
    </namespaces>
  </siteinfo>
  <page>
    <title>Orrow Islands</title>
    <ns>0</ns>
    <id>1</id>
    <revision>
      <id>1007</id>
      <timestamp>2024-05-02T12:01:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1785" sha1="8kr72sn0sv4o5fl4blxbxta26h0v4h3" xml:space="preserve">{{Short description|Archipelago in the southern ocean}}
{{Infobox islands
| name = Orrow Islands
| image = Orrow from the air.jpg
| total_islands = 31
| area_km2 = 1840
| population = 21,400
| capital = [[Tessel Harbour]]
}}
The '''Orrow Islands''' are a chain of thirty-one islands in the cold southern ocean, about {{convert|900|km|mi}} from the nearest coast. Five of them are inhabited. The chain curves from north-west to south-east like a fish hook, and shelters a shallow body of water called the [[Inner Sound]].&lt;ref name="atlas"&gt;{{cite book |title=An Atlas of the Orrows |publisher=Harbour Press |year=1987 |page=4}}&lt;/ref&gt;

== Geography ==
[[File:Orrow map.svg|thumb|right|The five inhabited islands, with the [[Inner Sound]] between them]]
The northern islands are volcanic, steep and dark. The southern islands are made of limestone, and few of them rise more than {{convert|40|m|ft}} above the sea. The highest point is the summit of [[Mount Ember]]. Fresh water is plentiful in the north, where it rains on two days out of three, and scarce in the south, where the rain sinks straight into the rock.

{| class="wikitable sortable"
|+ Inhabited islands
! Island !! Area (km&lt;sup&gt;2&lt;/sup&gt;) !! Population
|-
| [[Great Orrow]] || 1,120 || 15,900
|-
| [[Skerrin]] || 310 || 3,100
|-
| [[Low Halm]] || 190 || 1,700
|-
| Pell || 64 || 580
|-
| Far Wick || 12 || 120
|}

== Economy ==
Most households earn their living from more than one trade. A family may fish in spring, cut [[ribbon kelp]] in summer and weave through the winter. The islands export salt, cloth, rope and smoked fish, and import grain, timber and machinery. Since {{date|1998-04-12}} most of their electricity has come from the tide.&lt;ref name="atlas" /&gt;

== References ==
{{reflist}}
[[Category:Orrow Islands| ]]</text>
      <sha1>8kr72sn0sv4o5fl4blxbxta26h0v4h3</sha1>
    </revision>
  </page>
  <page>
    <title>Great Orrow</title>
    <ns>0</ns>
    <id>2</id>
    <revision>
      <id>1014</id>
      <timestamp>2024-05-03T12:02:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1356" sha1="d7s7xyroi6qerji6jcfve25erduglq2" xml:space="preserve">{{Infobox island|name=Great Orrow|area_km2=1120|highest=[[Mount Ember]]}}
'''Great Orrow''' is the largest of the [[Orrow Islands]] and the home of three quarters of their people. It is {{convert|62|km|mi}} long and nowhere more than {{convert|24|km|mi}} wide. A ridge of old volcanoes runs down its length and divides a wet western side from a drier eastern one.

== Landscape ==
The west coast is a wall of cliffs, broken in only three places by river mouths. Behind the cliffs lies a wide moor of peat and [[lantern moss]], where almost nobody lives. The eastern slopes are gentler. Farmers there have cleared the fields of stones over many centuries and piled the stones into walls, some of which are thick enough to drive a cart along.

The only forest on the island grows in the valley of the river Senn, out of reach of the wind. Its trees are mostly [[bowing pine]]s, with an undergrowth of ferns that stays green all winter.&lt;!-- Needs a source for the ferns. --&gt;

== Settlements ==
* [[Tessel Harbour]], the capital, on the east coast
* Sennfoot, a market village with a woollen mill
* Northlight, which grew up around the [[Northlight Tower|lighthouse]]
* Cinder Bay, known for its black sand and warm springs

A single road joins all four. It was paved in 1961, and is closed by snow for about nine days in an ordinary year.
[[Category:Islands]]</text>
      <sha1>d7s7xyroi6qerji6jcfve25erduglq2</sha1>
    </revision>
  </page>
  <page>
    <title>Tessel Harbour</title>
    <ns>0</ns>
    <id>3</id>
    <revision>
      <id>1021</id>
      <timestamp>2024-05-04T12:03:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1555" sha1="3h1v73yclyqa8f1d4xah53evcvbiodi" xml:space="preserve">{{Infobox settlement
| name = Tessel Harbour
| population_total = 9,800
| coordinates = {{coord|51|12|S|24|40|W}}
}}
'''Tessel Harbour''' is the capital and chief port of the [[Orrow Islands]]. It stands on the east coast of [[Great Orrow]], around a flooded crater whose seaward wall has fallen in. The name comes from the six-sided columns of basalt that pave the shore like tiles.&lt;ref&gt;''Place Names of the Sound'', second edition, pp.&amp;nbsp;88&amp;ndash;90.&lt;/ref&gt;

== History ==
The first houses were boats, hauled above the tide and turned over. Stone buildings followed when the salt trade began to pay, and the oldest streets still follow the lines on which nets were once laid out to dry. A fire destroyed the northern quarter on {{start date|1871|11|3}}. It was rebuilt with slate roofs and wider lanes, and every tenth plot was left empty as a firebreak. These plots are now public gardens.

== The town today ==
[[File:Tessel quay.jpg|thumb|left|Fishing boats at the inner quay, at low water]]
The town climbs the crater in seven terraces, joined by stairs and by a small cable railway. Shops and warehouses fill the lowest terrace, and the school and the hospital share the highest. Each terrace paints its doors in a colour of its own, so that a letter addressed to "the third green door" will arrive without trouble.

A market is held on the quay every Wednesday and Saturday. It opens when the harbour bell rings and closes when the last fish is sold. The [[Sound ferry]] leaves from the outer pier.

== Notes ==
&lt;references /&gt;
[[Category:Towns]]</text>
      <sha1>3h1v73yclyqa8f1d4xah53evcvbiodi</sha1>
    </revision>
  </page>
  <page>
    <title>Skerrin</title>
    <ns>0</ns>
    <id>4</id>
    <revision>
      <id>1028</id>
      <timestamp>2024-05-05T12:04:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1257" sha1="hz2zu8mqajw47t105torrvvwf208nkk" xml:space="preserve">'''Skerrin''' ({{IPA|/ˈskɛrɪn/}}) is the second largest of the [[Orrow Islands]]. It lies {{convert|11|km|mi|abbr=on}} south of [[Great Orrow]], across a channel with the strongest currents in the archipelago. The island is known for its sheep, its weavers and its lack of trees.

== Land and farming ==
Skerrin is a tilted slab of sandstone, high in the west and sloping evenly to the beaches of the east. A stone wall runs right around it, just above the shore. Unusually, the wall is there to keep the animals out rather than in: the [[shore sheep]] live on the beach and eat seaweed, while the grass inside is saved for cattle and for hay.

Every household must keep a length of the wall in repair, in proportion to the number of sheep it owns. After a winter storm the whole island turns out to rebuild the gaps, and the school is closed until the work is done.

== Customs ==
Land on Skerrin is not sold. The strips of the common field are shared out again by lot every seventh year, so that no family keeps the best soil for long. The lots are drawn from a boot, which is kept for the purpose in the village hall and has been resoled twice although nobody wears it.{{citation needed|date=March 2021}}

{{Orrow islands navbox}}
[[Category:Islands]]</text>
      <sha1>hz2zu8mqajw47t105torrvvwf208nkk</sha1>
    </revision>
  </page>
  <page>
    <title>Low Halm</title>
    <ns>0</ns>
    <id>5</id>
    <revision>
      <id>1035</id>
      <timestamp>2024-05-06T12:05:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1250" sha1="tfpuk634nf4r9bvymkwub914g7pob63" xml:space="preserve">{{Infobox island|name=Low Halm|area_km2=190}}
'''Low Halm''' is the southernmost inhabited island of the [[Orrow Islands|Orrows]]. It is so flat that sailors see its windmills an hour before they see the land. The highest natural point is a dune {{convert|14|m|ft}} tall, which moves east by about a pace each year.

== Water ==
The island has no streams. Rain drains through the limestone and gathers underground in a thin layer of fresh water, which floats on the salt water beneath it. If a well is pumped too hard, the sea rises into it and spoils it for years. For that reason the buckets on Low Halm are all of one size, and each house may draw only so many in a day. Roofs are built wide and shallow to catch as much rain as they can.

== Caves ==
More than two hundred caves have been mapped. The longest, the Whispering Gallery, runs for {{convert|3.2|km|mi}} and is open to the sea at both ends. When the tide comes in, it pushes air out through cracks in the fields above, and the grass can be seen to flutter on a perfectly still day. The deeper pools are the only home of the [[glass shrimp]].

== Industry ==
The island has more sunshine than any other in the group, and has long been the centre of [[salt raking]].
[[Category:Islands]]</text>
      <sha1>tfpuk634nf4r9bvymkwub914g7pob63</sha1>
    </revision>
  </page>
  <page>
    <title>Mount Ember</title>
    <ns>0</ns>
    <id>6</id>
    <revision>
      <id>1042</id>
      <timestamp>2024-05-07T12:06:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1431" sha1="5p5t0xw5pcac5nhyiwrqxru1frmgjg3" xml:space="preserve">{{Infobox mountain
| name = Mount Ember
| elevation_m = 1412
| type = [[Stratovolcano]]
| last_eruption = 1794
}}
'''Mount Ember''' is a dormant volcano on [[Great Orrow]]. At {{convert|1412|m|ft}} it is the highest mountain in the archipelago. Its summit is hidden by cloud on about three hundred days of the year.

== Geology ==
The cone is built of alternating layers of lava and ash, which can be read like the pages of a book in the cliffs on its western side. Forty-one eruptions have been counted there. The last, in 1794, sent a stream of lava to the sea and made the headland that now shelters Cinder Bay. Vents near the top still give off steam, carbon dioxide (CO&lt;sub&gt;2&lt;/sub&gt;) and a little sulphur, and the ground around them stays at {{convert|35|C|F}} even under falling snow.&lt;ref&gt;{{cite journal |title=Heat flow at the Ember vents |journal=Island Geology |volume=12 |year=2004}}&lt;/ref&gt;

== Climbing ==
The usual route starts at Sennfoot and takes about five hours. It is marked by cairns, each with a white stone set on the side that faces the way down. Walkers are advised to:
# leave word at the mill before setting out;
# carry water, since the upper springs are sour;
# turn back if the [[grey veil]] begins to form below them.

It is the custom to carry an egg to the top and cook it in one of the vents. This takes about twenty minutes at the hottest of them.

== References ==
{{reflist}}
[[Category:Mountains]]</text>
      <sha1>5p5t0xw5pcac5nhyiwrqxru1frmgjg3</sha1>
    </revision>
  </page>
  <page>
    <title>Inner Sound</title>
    <ns>0</ns>
    <id>7</id>
    <revision>
      <id>1049</id>
      <timestamp>2024-05-08T12:07:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1361" sha1="60jg94bp0i9tkb7p7jm963jlr6r2xd3" xml:space="preserve">The '''Inner Sound''' is the shallow sea enclosed by the [[Orrow Islands]]. It covers about {{convert|2600|km2|sqmi}} and has a mean depth of only {{convert|18|m|ft}}. Because the islands break the ocean swell, its water is calmer, warmer and greener than the water outside.

== Tides ==
The tide enters the Sound from both ends, and the two waves meet near the island of Pell. There they produce a double high water: the sea rises, falls back a little, and rises again about two hours later. The range is {{convert|2|to|5|m|ft}}, depending on the phase of the moon. At the lowest tides of the year it is possible to walk from Pell to [[Low Halm]], although the walk must be finished in ninety minutes.

Pilots reckon the depth of water with the [[rule of twelfths]], corrected by a table for the second high water.

== Life ==
Forests of [[ribbon kelp]] cover a third of the sea floor. They shelter young fish, which in turn feed seals and great numbers of birds. Dragging nets along the bottom has been forbidden since 1926, and the northern half of the Sound is closed to all fishing in the two months when the [[moon herring]] spawn.

== Power ==
Twelve turbines stand on the bed of the channel north of [[Skerrin]]. They turn slowly enough for seals to swim between the blades, and supply about 80% of the electricity used in the islands.
[[Category:Seas]]</text>
      <sha1>60jg94bp0i9tkb7p7jm963jlr6r2xd3</sha1>
    </revision>
  </page>
  <page>
    <title>Northlight Tower</title>
    <ns>0</ns>
    <id>8</id>
    <revision>
      <id>1056</id>
      <timestamp>2024-05-09T12:08:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1415" sha1="0tjg8vc1biwqjoywbaazu18kj9iahyz" xml:space="preserve">{{Infobox lighthouse|height={{convert|38|m|ft}}|built=1842}}
[[File:Northlight at dusk.jpg|thumb|upright|The tower seen from the landing stage]]
'''Northlight Tower''' is a lighthouse at the northern tip of [[Great Orrow]]. It was first lit on {{date|1842-06-21}} and shows three white flashes every twenty seconds. In clear weather the light can be seen from {{convert|22|nmi|km}} away.

== Construction ==
The tower is made of 1,906 blocks of granite, each cut to lock into its neighbours like the pieces of a puzzle. No mortar was used below the tenth course, because the sea would have washed it out before it set. The builders could work only at low tide and only in summer, and the first six courses took longer than all the rest together.

The lens weighs three tonnes but is so finely balanced that it can be turned with one finger. It was driven by a falling weight, which had to be wound up every forty minutes through the night, until an electric motor was fitted in 1958.

== The log ==
The keepers wrote down the wind, the cloud and the height of the barometer every four hours for a century and a half. Their books are the longest record of the [[Climate of the Orrow Islands|islands' weather]]. The shortest entry reads, in full:
&lt;blockquote&gt;Wind took the wind gauge.&lt;/blockquote&gt;
The light has been automatic since 1994, and the keepers' cottages are now let to bird watchers.
[[Category:Buildings]]</text>
      <sha1>0tjg8vc1biwqjoywbaazu18kj9iahyz</sha1>
    </revision>
  </page>
  <page>
    <title>Lantern moss</title>
    <ns>0</ns>
    <id>9</id>
    <revision>
      <id>1063</id>
      <timestamp>2024-05-10T12:09:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1354" sha1="pjnnk11j8negvei3c2xe1t6r47ei2ep" xml:space="preserve">{{Speciesbox
| genus = Lucimuscus
| species = orrowensis
| status = LC
}}
'''Lantern moss''' (''Lucimuscus orrowensis'') is a moss of wet moors and cave mouths, found only in the [[Orrow Islands]]. It seems to shine with a green light in dim places. The plant makes no light of its own: its cells are shaped like lenses, and they throw back whatever falls on them, much as the eyes of a cat do.

== Description ==
The moss forms cushions up to {{convert|30|cm|in}} across. Each stem is about as long as a fingernail and carries two rows of pale leaves. In dry weather the leaves fold together and the shine disappears; it returns within minutes of a shower. A cushion grows by roughly 4&amp;nbsp;mm a year, so the largest are older than any living islander.

== Uses ==
Before there were electric torches, people planted the moss along the edges of paths across the moor. A traveller with a single candle could then see the way marked out for fifty paces ahead. Several of these ''green roads'' are still kept up by volunteers, who weed them each spring.&lt;ref&gt;{{cite web |url=https://demo.example/paths |title=Caring for the green roads |access-date=2 May 2020}}&lt;/ref&gt;

Dried moss holds many times its weight in water, and was used for dressing wounds and for packing eggs. Gathering it now requires a permit.

== References ==
{{reflist}}
[[Category:Plants]]</text>
      <sha1>pjnnk11j8negvei3c2xe1t6r47ei2ep</sha1>
    </revision>
  </page>
  <page>
    <title>Bowing pine</title>
    <ns>0</ns>
    <id>10</id>
    <revision>
      <id>1070</id>
      <timestamp>2024-05-11T12:10:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1349" sha1="mielsddasc6fg4b0ohi7hkp5ezn05nf" xml:space="preserve">{{Speciesbox|genus=Pinus|species=inclinata}}
The '''bowing pine''' (''Pinus inclinata'', from the Latin {{lang|la|inclinare}}, "to lean") is the only tree native to the [[Orrow Islands]]. In sheltered valleys it grows straight and reaches {{convert|18|m|ft}}. On open ground the west wind bends it until its crown touches the earth, where it takes root and sends up a new trunk.

== Growth ==
By rooting again and again, a single tree can travel across a hillside in a row of arches. The oldest known row has nineteen arches and is thought to have been on the move for eleven hundred years. Its first trunks rotted long ago, but their places can still be traced as a line of low mounds.

The needles grow in pairs and are coated with wax, which protects them from salt. The cones stay shut for years, and open only after a hard frost followed by a dry day. Most of the seed is eaten by the [[copper finch]], which also buries enough of it to plant the next generation.

== Timber ==
The curved trunks are valued by boat builders, because wood that has grown into a bend is far stronger than wood that has been sawn into one. A builder looking for the ribs of a [[Sound skiff]] carries thin wooden patterns up the hill and holds them against the living trees. By old custom, an arch may be cut only after the next two have rooted.
[[Category:Plants]]</text>
      <sha1>mielsddasc6fg4b0ohi7hkp5ezn05nf</sha1>
    </revision>
  </page>
  <page>
    <title>Ribbon kelp</title>
    <ns>0</ns>
    <id>11</id>
    <revision>
      <id>1077</id>
      <timestamp>2024-05-12T12:11:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1359" sha1="6hpinnli940s9x9mlw82juqfysr2gpw" xml:space="preserve">'''Ribbon kelp''' is a large brown seaweed that forms underwater forests in the [[Inner Sound]]. A single blade may be {{convert|12|m|ft}} long and no wider than a hand. In early summer it can grow by {{convert|20|cm|in}} in a day.

== Ecology ==
The kelp grips the rock with a knot of tough branches, but takes no food through them. A row of small bladders holds each blade up towards the light. More than three hundred kinds of animal have been found living on or under it. Where sea urchins become too common they graze the forest down to bare stone, and it may take ten years to return.

== Harvest ==
Cutters work from small boats with a sickle on a long pole. They take only the top third of each blade and visit each bed once in three years. The crop is dried on stone walls and then sorted:
; First grade : Thin, unbroken blades, which are eaten.
; Second grade : Thicker blades, boiled to make a jelly for dyers and bookbinders.
; Third grade : Stalks and scraps, which are dug into the fields.

== Trade ==
The best of the harvest is sold abroad for making soup stock. Packets for the Japanese market are labelled {{lang|ja|リボン昆布}} (''ribon konbu'') and carry the words {{lang|ja|冷たい海で育ちました}}, "grown in a cold sea". The white powder on a dried blade is a natural sugar and should not be washed off.
[[Category:Plants]]</text>
      <sha1>6hpinnli940s9x9mlw82juqfysr2gpw</sha1>
    </revision>
  </page>
  <page>
    <title>Shore sheep</title>
    <ns>0</ns>
    <id>12</id>
    <revision>
      <id>1084</id>
      <timestamp>2024-05-13T12:12:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1272" sha1="809b00l76vc0uprbc4szdvftr4xuttn" xml:space="preserve">{{Infobox animal breed|name=Shore sheep|country=[[Orrow Islands]]|use=Wool, meat}}
The '''shore sheep''' is a small, hardy breed from the island of [[Skerrin]]. It lives on the beach and feeds almost entirely on seaweed. A grown ewe weighs about {{convert|25|kg|lb}}, less than half as much as a sheep of the mainland.

== Behaviour ==
The flock keeps time by the tide rather than by the sun. The animals follow the water down as it ebbs, by day or by night, and lie along the foot of the wall to chew while it is high. They swim well, and have been seen crossing to rocks a hundred metres from the shore. They are fattest in winter, when storms throw up the most weed.

Shore sheep cannot be herded with dogs, because they scatter instead of bunching together. They are gathered twice a year by a line of people walking slowly along the beach at the top of a spring tide.

== Wool ==
The fleece has two layers: a coarse outer coat that sheds water, and a fine inner one that keeps the animal warm. It loosens by itself in early summer and is plucked by hand. The natural colours are:
* white, which is the rarest;
* grey, in three shades
** mist
** slate
** storm
* a reddish brown known as ''rust''.

Nearly all of the wool goes to [[tide weaving]].
[[Category:Animals]]</text>
      <sha1>809b00l76vc0uprbc4szdvftr4xuttn</sha1>
    </revision>
  </page>
  <page>
    <title>Copper finch</title>
    <ns>0</ns>
    <id>13</id>
    <revision>
      <id>1091</id>
      <timestamp>2024-05-14T12:13:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1452" sha1="jfq98qtxbf3midvbfhlxnc9m7k82e8g" xml:space="preserve">{{Speciesbox|genus=Chalcospiza|species=insularis|status=NT}}
The '''copper finch''' (''Chalcospiza insularis'') is a songbird of the northern [[Orrow Islands]]. The name of its genus joins the Greek words {{lang|grc|χαλκός}}, "copper", and {{lang|grc|σπίζα}}, "finch". The male is a bright reddish brown; the female is olive, with a copper patch on each wing.

== Feeding ==
The bird lives on the seeds of the [[bowing pine]], which it levers out of the cones with a thick, slightly crooked bill. In autumn each finch hides several thousand seeds in the moss, a few in each place, and finds most of them again under the snow. Birds that notice another finch watching will come back later and move their store.

== Song ==
Young males learn their song from their neighbours, and every valley has a version of its own. Recordings made since 1965 show that the songs change slowly, by about one note in ten years. An experienced listener can tell where a bird was hatched to within {{convert|2|km|mi}}.&lt;ref&gt;{{cite journal |title=Dialects of an island finch |journal=Southern Birds |year=2011 |pages=14–29}}&lt;/ref&gt;

== Status ==
Rats from ships reduced the population to about 400 pairs by the middle of the twentieth century. After the rats were cleared from the Senn valley it recovered, and the last count found {{formatnum:5200}} pairs. {{Bird count trend|species=copper finch|since=1965}}

== References ==
{{reflist}}
[[Category:Animals]]</text>
      <sha1>jfq98qtxbf3midvbfhlxnc9m7k82e8g</sha1>
    </revision>
  </page>
  <page>
    <title>Moon herring</title>
    <ns>0</ns>
    <id>14</id>
    <revision>
      <id>1098</id>
      <timestamp>2024-05-15T12:14:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1239" sha1="d5q6zgodbtnevhcth1sby84phk6ve0q" xml:space="preserve">The '''moon herring''' is a small silver fish that gathers in great shoals around the [[Orrow Islands]]. It spends most of the year in the open ocean and enters the [[Inner Sound]] to spawn at the first two full moons of spring. Adults are about {{convert|22|cm|in}} long and may live for twelve years.

== Life cycle ==
The eggs are sticky and are laid on blades of [[ribbon kelp]], sometimes so thickly that the blades sink. They hatch after a fortnight. The young stay in the shelter of the kelp through their first summer, and leave with the autumn gales. The age of a fish can be read from the rings on its scales, one for each winter.

== Fishery ==
The herring are caught at night, on their way out of the Sound, in nets that hang from the surface like curtains. The mesh is wide enough to let young fish through. The catch is limited each year to one fifth of the estimated stock.

{| class="wikitable"
! Year !! Boats !! Catch (tonnes)
|-
| 1990 || 84 || 3,900
|-
| 2000 || 61 || 3,400
|-
| 2010 || 52 || 3,650
|-
| 2020 || 47 || 3,700
|}

Most of the catch is split, soaked in brine and smoked for two days over peat. Fish prepared in this way keep for months, and are the main ingredient of [[harbour pot]].
[[Category:Animals]]</text>
      <sha1>d5q6zgodbtnevhcth1sby84phk6ve0q</sha1>
    </revision>
  </page>
  <page>
    <title>Glass shrimp</title>
    <ns>0</ns>
    <id>15</id>
    <revision>
      <id>1105</id>
      <timestamp>2024-05-16T12:15:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1201" sha1="3i4tccjgkv6txsbg4iimdi083pfasly" xml:space="preserve">{{Speciesbox|genus=Hyalocaris|species=caeca|status=VU}}
The '''glass shrimp''' (''Hyalocaris caeca'', from {{langx|grc|ὕαλος}}, "glass") is a blind crustacean that lives in the flooded caves of [[Low Halm]]. It is about 15&amp;nbsp;mm long and so transparent that it is most easily found by its shadow.

== Habitat ==
The shrimp keeps to the boundary where fresh water rests on salt water. Scraps of leaf washed down from the fields sink as far as this layer and no farther, and the shrimp swims along it upside down, sweeping them into its mouth. The temperature there stays at 9&amp;nbsp;&amp;deg;C throughout the year.

Food is scarce, and the animal lives slowly. It can go for half a year without eating, breeds for the first time at the age of six, and lays no more than a dozen eggs. One kept in a tank at the island school has outlasted three tanks.

== Relations with people ==
The shrimp dies quickly in dirty or brackish water, so a well that has shrimps in it is known to be safe. Any that come up in the bucket are carefully put back. When a new well is dug, the neighbours bring a few in a jar as a gift, and the water is not drunk until they have lived in it for a month.
[[Category:Animals]]</text>
      <sha1>3i4tccjgkv6txsbg4iimdi083pfasly</sha1>
    </revision>
  </page>
  <page>
    <title>Tide weaving</title>
    <ns>0</ns>
    <id>16</id>
    <revision>
      <id>1112</id>
      <timestamp>2024-05-17T12:16:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1469" sha1="s501dr24g7i0s3zt4a3dvvh2w5udsd0" xml:space="preserve">[[File:Tide cloth.jpg|thumb|A blanket that records the tides of one month]]
'''Tide weaving''' is a craft of [[Skerrin]] in which the stripes of a cloth follow the rise and fall of the sea. The weaver adds one band for each tide, and makes it wide or narrow according to the height that the water reached. Since the tides swell and shrink twice in each month, the finished cloth shows a slow, regular wave.

== Method ==
The yarn is spun from the wool of the [[shore sheep]] and is usually left undyed. The loom stands upright against a wall, and the threads of the warp are held taut by stones from the beach. The work goes in four stages:
# The warp is measured out between two pegs and tied to the beam.
# The bands are woven from the top down, two in a day.
# The cloth is soaked and beaten on a table until it has shrunk by a fifth.
# It is stretched on a frame to dry in the wind.

A storm is marked by a single thread of [[Lichen dye|red]], and a birth in the house by a thread of blue.

== As a record ==
Because no two months have quite the same tides, an old blanket can often be dated to the very day on which it was begun. The museum in [[Tessel Harbour]] holds more than six hundred of them. By comparing their red threads, researchers have drawn up a list of great storms that reaches back ninety years before the first written weather records.&lt;ref&gt;{{cite book |title=Reading the Cloth |year=1999 |publisher=Museum of the Sound}}&lt;/ref&gt;
[[Category:Crafts]]</text>
      <sha1>s501dr24g7i0s3zt4a3dvvh2w5udsd0</sha1>
    </revision>
  </page>
  <page>
    <title>Lichen dye</title>
    <ns>0</ns>
    <id>17</id>
    <revision>
      <id>1119</id>
      <timestamp>2024-05-18T12:17:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1247" sha1="1zccb483ietka11nlqm5ykhgvhtbdzy" xml:space="preserve">'''Lichen dye''' is a red or purple colouring made in the [[Orrow Islands]] from a grey crust that grows on rocks near the sea. Nothing in the look of the living lichen suggests the colour, which appears only after weeks of soaking.

== Preparation ==
The lichen is scraped off with a shell after rain, when it is soft. It is dried, crumbled and left in a covered jar with water and ammonia (NH&lt;sub&gt;3&lt;/sub&gt;). The jar must be kept warm and stirred every day, since the change needs air. The liquid turns brown in the first week, red in the third and a deep purple in the sixth.

Wool takes the dye without any other treatment. The shade depends on what is added to the bath: vinegar moves it towards red, and wood ash towards blue. {{Dye swatch|crimson|violet}} The colour stands up well to washing but fades in strong sunlight, which is seldom a difficulty in the islands.

== Conservation ==
The lichen spreads by only about a millimetre a year, and by 1900 the shores near the villages had been scraped bare. Dyers now take it only from stones that have fallen or that must be moved for building. A jar the size of a teapot is a year's supply for the whole of [[Skerrin]], which explains why red is used one thread at a time.
[[Category:Crafts]]</text>
      <sha1>1zccb483ietka11nlqm5ykhgvhtbdzy</sha1>
    </revision>
  </page>
  <page>
    <title>Salt raking</title>
    <ns>0</ns>
    <id>18</id>
    <revision>
      <id>1126</id>
      <timestamp>2024-05-19T12:18:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1417" sha1="5tuj8rgo2cv8zyixgntu1aro13yhkhw" xml:space="preserve">'''Salt raking''' is the making of salt from sea water in shallow open ponds, as practised on [[Low Halm]]. The season lasts for about a hundred days, and depends more on the wind than on the sun.

== Process ==
Sea water holds about 35 grams of salt in each litre. It is let into the first pond at a spring tide, and then led through a series of smaller ponds, growing stronger as it goes. Windmills lift it from one level to the next. By the last pond nine tenths of the water has gone, and crystals begin to form on the clay floor.

{| class="wikitable"
|-
! Pond !! Depth !! Days !! Colour of the water
|-
| Settling || 60 cm || 10 || green
|-
| Middle || 20 cm || 8 || yellow
|-
| Table || 4 cm || 3 || pink
|}

The raker draws the crystals to the edge with a wooden blade on a handle {{convert|4|m|ft|0}} long. The skill lies in moving the salt without disturbing the clay beneath, and it is said to take three summers to learn. On calm evenings a thin crust forms on the surface as well. This is skimmed off separately and sells for ten times the price.

== History ==
Salt was the first export of the islands, and for a long time served as their money. Rents on Low Halm are still stated in baskets of salt, although they are paid through the bank. A single night of heavy rain can undo the work of three weeks, so rakers are close students of the [[Climate of the Orrow Islands|weather]].
[[Category:Crafts]]</text>
      <sha1>5tuj8rgo2cv8zyixgntu1aro13yhkhw</sha1>
    </revision>
  </page>
  <page>
    <title>Sound skiff</title>
    <ns>0</ns>
    <id>19</id>
    <revision>
      <id>1133</id>
      <timestamp>2024-05-20T12:19:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1389" sha1="17evae1gbr01hagm8v6neqimzbhkx2t" xml:space="preserve">{{Infobox ship class|name=Sound skiff|length={{convert|6.5|m|ft}}|crew=2–4}}
The '''Sound skiff''' is the traditional open boat of the [[Orrow Islands]]. It is pointed at both ends, carries one square sail, and is light enough for four people to lift over a beach.

== Building ==
A skiff is built without drawings. The builder lays the keel, sets up the two stems and then adds the planks one at a time, each overlapping the one below, judging the shape by eye and with a knotted string. The ribs, cut from the [[bowing pine]], are fitted last. The seams are packed with wool and tar. A boat takes about six hundred hours to make and, if it is tarred every spring, lasts for sixty years.

The hull is meant to bend. In a steep sea it can be felt to twist from end to end, and sailors distrust a boat that is too stiff.

== Speed ==
Like any hull that pushes through the water instead of riding over it, the skiff is held back by its own wave. Its greatest speed in knots is close to &lt;math&gt;2.43\sqrt{L}&lt;/math&gt;, where &lt;math&gt;L&lt;/math&gt; is the length at the waterline in metres. For an ordinary boat this comes to about six knots.

== Racing ==
A race around the island of Pell is held every midsummer. Each crew must carry a basket of salt and bring it home dry. The baskets are weighed at the finish, and a minute is added for every spoonful lost.
[[Category:Crafts]]
[[Category:Transport]]</text>
      <sha1>17evae1gbr01hagm8v6neqimzbhkx2t</sha1>
    </revision>
  </page>
  <page>
    <title>Sound ferry</title>
    <ns>0</ns>
    <id>20</id>
    <revision>
      <id>1140</id>
      <timestamp>2024-05-21T12:20:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1276" sha1="6vvqcdmdjdmeufczhn8ksoj37littey" xml:space="preserve">The '''Sound ferry''' is the public boat service that links the five inhabited [[Orrow Islands]]. It has run since {{date|1889-10-01}}, first under steam, then with diesel engines, and since 2019 on batteries charged by the tide.

== Route ==
The ferry leaves [[Tessel Harbour]] each morning and calls at [[Skerrin]], Pell and [[Low Halm]] before returning in the evening. On Fridays it goes on to Far Wick, if the swell allows. The whole circuit is {{convert|140|km|mi}} long. Because two of the piers dry out at low water, the timetable moves forward by about fifty minutes every day, and starts again every second week.

== Services ==
Besides passengers, the boat carries the post, the milk and a library of two thousand books. A nurse travels on Mondays and a bank clerk on Thursdays. Older children from the small islands have their first lesson of the day in the forward cabin, on the way to school.

Fares have been charged by the same rule from the beginning:
* anything that walks aboard pays by the head;
* anything that is carried aboard pays by weight;
* bees travel free.

The rule has led to a good deal of carrying of lambs &amp;ndash; and, when the price of freight went up, to the sight of geese being walked up the gangway in single file.
[[Category:Transport]]</text>
      <sha1>6vvqcdmdjdmeufczhn8ksoj37littey</sha1>
    </revision>
  </page>
  <page>
    <title>Climate of the Orrow Islands</title>
    <ns>0</ns>
    <id>21</id>
    <revision>
      <id>1147</id>
      <timestamp>2024-05-22T12:21:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1343" sha1="eitgzhk70vo1fasbauihyjaic5p5yzi" xml:space="preserve">The '''climate of the [[Orrow Islands]]''' is cool, wet and very windy. The surrounding ocean keeps the seasons close together: the warmest month is only eight degrees warmer than the coldest. The highest temperature on record is {{convert|24.1|C|F}} and the lowest is {{convert|-9|C|F}}.

== Wind and rain ==
The wind blows from the west on two days out of three, and reaches gale force on about seventy days a year. Air that is forced up over the mountains of [[Great Orrow]] cools and drops its moisture, so that the western moor receives {{convert|3100|mm|in}} of rain a year while [[Low Halm]] receives less than a fifth of that.

{| class="wikitable"
|+ Averages at [[Northlight Tower]]
! Season !! Temperature (&amp;deg;C) !! Rain (mm) !! Days of gale
|-
| Summer || 12 || 240 || 8
|-
| Autumn || 8 || 360 || 19
|-
| Winter || 4 || 410 || 28
|-
| Spring || 7 || 290 || 15
|}

== Weather lore ==
Islanders have more than forty words for rain, sorted mainly by the direction in which it travels. Many sayings foretell the weather, and some have been tested against the lighthouse records. The belief that a ring around the moon brings rain within a day proved right seven times in ten. The belief that sheep face the coming wind proved to be true only of the wind that was already blowing.

== See also ==
* [[Grey veil]]
[[Category:Weather]]</text>
      <sha1>eitgzhk70vo1fasbauihyjaic5p5yzi</sha1>
    </revision>
  </page>
  <page>
    <title>Grey veil</title>
    <ns>0</ns>
    <id>22</id>
    <revision>
      <id>1154</id>
      <timestamp>2024-05-23T12:22:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1262" sha1="81a169idwhsfqrocevhhd79jgeq7ueh" xml:space="preserve">The '''grey veil''' is a dense sea fog that covers the [[Inner Sound]] in late spring and early summer. It forms when mild, damp air from the north drifts over cold water that the tide has stirred up from below. The layer is seldom more than {{convert|60|m|ft}} deep, and from the slopes of [[Mount Ember]] it looks like a white plain with the hilltops standing in it.

== Effects ==
The fog can arrive in a few minutes and stay for a week. Inside it, a person at one end of a boat may be unable to see the other. Every landing place therefore has a bell with a note of its own, and children learn the notes as a song before they are allowed to row. A crew that can hear two bells knows roughly where it is; a crew that can hear three knows exactly.

On [[Low Halm]] the veil is welcome. Nets of fine mesh are set up on the dunes, where the droplets catch on the threads and run down into gutters. One square metre of net yields 3&amp;ndash;5 litres of water on a foggy day.

== Optics ==
When the sun is low behind an observer who stands above the fog, the observer's shadow appears on it, ringed with faint colours. The droplets, at about 10&amp;nbsp;&amp;mu;m across, are too small to make an ordinary rainbow, and produce a broad white arch instead.
[[Category:Weather]]</text>
      <sha1>81a169idwhsfqrocevhhd79jgeq7ueh</sha1>
    </revision>
  </page>
  <page>
    <title>Rule of twelfths</title>
    <ns>0</ns>
    <id>23</id>
    <revision>
      <id>1161</id>
      <timestamp>2024-05-24T12:23:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1311" sha1="77h6xxe6fzfy1ayh75k237ba3rri744" xml:space="preserve">The '''rule of twelfths''' is a way of estimating the height of the tide without tables, used by pilots in the [[Inner Sound]]. It supposes that the water takes six hours to rise, and that in those hours it gains 1, 2, 3, 3, 2 and 1 twelfths of its whole range.

== Example ==
Suppose that the range is 4.8 metres, so that one twelfth is 0.4 metres. Two hours after low water the tide has risen by {{frac|3|12}} of the range, or 1.2 metres. After three hours it has risen by half. A boat that needs two metres of water to cross a bar which is just dry at low tide should therefore wait for a little under three hours.

== Why it works ==
A simple tide follows a cosine curve. If &lt;math&gt;R&lt;/math&gt; is the range and &lt;math&gt;t&lt;/math&gt; is the time in hours since low water, the height is
:&lt;math&gt;h(t) = \frac{R}{2}\left(1 - \cos\frac{\pi t}{6}\right).&lt;/math&gt;
At two, three and four hours the rule agrees with this formula exactly. At one hour the formula gives 0.067 of the range and the rule gives 0.083, an error of less than 2% of the range. The rule amounts to taking {{math|√3 ≈ 5/3}}.

== Limits ==
The rule fails near Pell, where there are two high waters, and in any place when a gale is heaping up the sea. Pilots allow an extra half metre, which they call ''the thirteenth twelfth''.
[[Category:Mathematics]]</text>
      <sha1>77h6xxe6fzfy1ayh75k237ba3rri744</sha1>
    </revision>
  </page>
  <page>
    <title>Knot counting</title>
    <ns>0</ns>
    <id>24</id>
    <revision>
      <id>1168</id>
      <timestamp>2024-05-25T12:24:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1395" sha1="li3ic2zzzjmmaucacxcki0phsfytwoa" xml:space="preserve">'''Knot counting''' is a system of recording numbers on cord, once used throughout the [[Orrow Islands]] for catches, debts and baskets of salt. It counts in twelves, probably because islanders count on the three joints of each of four fingers, using the thumb as a pointer.

== Notation ==
A number is tied as a row of knots, with the largest place nearest to the loop at the top of the cord. The number of turns in a knot gives its digit, and a shell threaded on the cord stands for zero. A cord with knots of 2, 5 and 7 turns therefore means
:&lt;math&gt;2 \times 12^2 + 5 \times 12 + 7 = 355.&lt;/math&gt;
Twelve can be divided evenly by 2, 3, 4 and 6, which made it easy to share a catch among crews of different sizes.

== Checking ==
Both parties to a bargain tied the same number, and each kept one cord. At the bottom they added a last knot, equal to the remainder left when the sum of the digits is divided by eleven. In the example the digits add up to 14, so the last knot has three turns. If a knot slipped or was altered, the remainder would almost always be wrong, and anyone could see that the cord was not to be trusted. The method works because 12&lt;sup&gt;''n''&lt;/sup&gt; &amp;minus; 1 is always a multiple of eleven.

Cords were accepted as evidence in the island court until 1931. The phrase "it ties up" is still used of any account that has been checked and found correct.
[[Category:Mathematics]]</text>
      <sha1>li3ic2zzzjmmaucacxcki0phsfytwoa</sha1>
    </revision>
  </page>
  <page>
    <title>Harbour pot</title>
    <ns>0</ns>
    <id>25</id>
    <revision>
      <id>1175</id>
      <timestamp>2024-05-26T12:25:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1315" sha1="jw9uh1xjx3whkwnc21nduyld6gh3svh" xml:space="preserve">{{Infobox food|name=Harbour pot|type=[[Stew]]|main_ingredient=Smoked herring, potatoes, kelp}}
'''Harbour pot''' is a stew of smoked fish and potatoes, eaten all over the [[Orrow Islands]]. It began as a meal for boat crews, who left a pot in the embers of the smokehouse when they sailed and found it ready when they came home.

== Preparation ==
A strip of dried [[ribbon kelp]] is soaked overnight in cold water, which is then warmed slowly and not allowed to boil. Sliced potatoes and onions are laid in the pot, the stock is poured over them, and two smoked [[moon herring]] are placed on top. The pot is covered and left in a low oven, at about {{convert|140|C|F}}, for three hours. Milk is stirred in at the end. No salt is added, since the fish brings enough.

== Varieties ==
Each island is sure that the others make it wrongly. Cooks on [[Skerrin]] add mutton, and those on [[Low Halm]] leave out the milk. At Cinder Bay the pot is buried in the warm sand beside the springs. On Far Wick, where the ferry does not always call, the name is given to any hot meal whatever.

It is good manners to make more than the household can eat, and to leave the pot where a late traveller can find it. The café on the quay at [[Tessel Harbour]] claims that its own pot has not been empty since 1974.
[[Category:Food]]</text>
      <sha1>jw9uh1xjx3whkwnc21nduyld6gh3svh</sha1>
    </revision>
  </page>
  <page>
    <title>Far Wick</title>
    <ns>0</ns>
    <id>26</id>
    <revision>
      <id>1182</id>
      <timestamp>2024-05-27T12:26:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="44" sha1="9k7qdgh9vymcm9hmqx20u0vus8xzncl" xml:space="preserve">'''Far Wick''' is an islet.

{{Island stub}}</text>
      <sha1>9k7qdgh9vymcm9hmqx20u0vus8xzncl</sha1>
    </revision>
  </page>
  <page>
    <title>Talk:Orrow Islands</title>
    <ns>1</ns>
    <id>27</id>
    <revision>
      <id>1189</id>
      <timestamp>2024-05-28T12:27:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="168" sha1="mf3zdxmaezadcngmnva0w810t0cs49f" xml:space="preserve">== Number of islands ==
Is it thirty-one or thirty-two? The atlas counts the two halves of Pell separately at high tide.
:The survey counts at half tide, so thirty-one.</text>
      <sha1>mf3zdxmaezadcngmnva0w810t0cs49f</sha1>
    </revision>
  </page>
  <page>
    <title>Template:Island stub</title>
    <ns>10</ns>
    <id>28</id>
    <revision>
      <id>1196</id>
      <timestamp>2024-05-01T12:28:00Z</timestamp>
      <contributor>
        <ip>192.0.2.13</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="146" sha1="raprio91ussrmp3xc28bugl79do1j04" xml:space="preserve">&lt;div class="stub"&gt;''This article about an island is short. You can help by adding to it.''&lt;/div&gt;&lt;noinclude&gt;[[Category:Stub templates]]&lt;/noinclude&gt;</text>
      <sha1>raprio91ussrmp3xc28bugl79do1j04</sha1>
    </revision>
  </page>
  <page>
    <title>Orrows</title>
    <ns>0</ns>
    <id>29</id>
    <redirect title="Orrow Islands" />
    <revision>
      <id>1203</id>
      <timestamp>2024-05-02T12:29:00Z</timestamp>
      <contributor>
        <ip>192.0.2.14</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="27" sha1="rlt5fg8qvw2r27wx0i5z0f83gogsei3" xml:space="preserve">#REDIRECT [[Orrow Islands]]</text>
      <sha1>rlt5fg8qvw2r27wx0i5z0f83gogsei3</sha1>
    </revision>
  </page>
  <page>
    <title>Tessel</title>
    <ns>0</ns>
    <id>30</id>
    <redirect title="Tessel Harbour" />
    <revision>
      <id>1210</id>
      <timestamp>2024-05-03T12:30:00Z</timestamp>
      <contributor>
        <ip>192.0.2.10</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="28" sha1="pl28iul020udah9kakxijsvbw4fbvgm" xml:space="preserve">#REDIRECT [[Tessel Harbour]]</text>
      <sha1>pl28iul020udah9kakxijsvbw4fbvgm</sha1>
    </revision>
  </page>
  <page>
    <title>Sea fog</title>
    <ns>0</ns>
    <id>31</id>
    <redirect title="Grey veil" />
    <revision>
      <id>1217</id>
      <timestamp>2024-05-04T12:31:00Z</timestamp>
      <contributor>
        <ip>192.0.2.11</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="23" sha1="09fi0c1ip5ib9u2bmijffxdrltqjvkd" xml:space="preserve">#REDIRECT [[Grey veil]]</text>
      <sha1>09fi0c1ip5ib9u2bmijffxdrltqjvkd</sha1>
    </revision>
  </page>
  <page>
    <title>Harbor pot</title>
    <ns>0</ns>
    <id>32</id>
    <revision>
      <id>1224</id>
      <timestamp>2024-05-05T12:32:00Z</timestamp>
      <contributor>
        <ip>192.0.2.12</ip>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="1315" sha1="jw9uh1xjx3whkwnc21nduyld6gh3svh" xml:space="preserve">{{Infobox food|name=Harbour pot|type=[[Stew]]|main_ingredient=Smoked herring, potatoes, kelp}}
'''Harbour pot''' is a stew of smoked fish and potatoes, eaten all over the [[Orrow Islands]]. It began as a meal for boat crews, who left a pot in the embers of the smokehouse when they sailed and found it ready when they came home.

== Preparation ==
A strip of dried [[ribbon kelp]] is soaked overnight in cold water, which is then warmed slowly and not allowed to boil. Sliced potatoes and onions are laid in the pot, the stock is poured over them, and two smoked [[moon herring]] are placed on top. The pot is covered and left in a low oven, at about {{convert|140|C|F}}, for three hours. Milk is stirred in at the end. No salt is added, since the fish brings enough.

== Varieties ==
Each island is sure that the others make it wrongly. Cooks on [[Skerrin]] add mutton, and those on [[Low Halm]] leave out the milk. At Cinder Bay the pot is buried in the warm sand beside the springs. On Far Wick, where the ferry does not always call, the name is given to any hot meal whatever.

It is good manners to make more than the household can eat, and to leave the pot where a late traveller can find it. The café on the quay at [[Tessel Harbour]] claims that its own pot has not been empty since 1974.
[[Category:Food]]</text>
      <sha1>jw9uh1xjx3whkwnc21nduyld6gh3svh</sha1>
    </revision>
  </page>
</mediawiki>
