"""A short story in several languages, each long enough for the quality rules."""

STORIES = {
    "en": """\
The lighthouse keeper climbed the narrow stairs at dusk, and trimmed the wick with care.
Fishing boats returned to the harbour before the autumn storms could reach the coast.
Her daughter kept a careful record of every ship that passed beyond the outer rocks.
In winter the supply boat came only twice, so they salted herring and stored potatoes.
Nobody has lived on the island since an electric lamp replaced the old brass burner.""",
    "el": """\
Ο φαροφύλακας ανέβαινε κάθε βράδυ τη στενή σκάλα και άναβε με προσοχή τη μεγάλη λάμπα.
Τα ψαροκάικα γύριζαν στο λιμάνι πριν φτάσουν στην ακτή οι καταιγίδες του φθινοπώρου.
Η κόρη του σημείωνε σε ένα τετράδιο κάθε πλοίο που περνούσε πέρα από τα βράχια.
Τον χειμώνα οι προμήθειες έρχονταν μόνο δύο φορές, οπότε πάστωναν ψάρια και φύλαγαν πατάτες.
Κανείς δεν μένει πια στο νησί, αφότου ένας ηλεκτρικός λαμπτήρας αντικατέστησε τον παλιό καυστήρα.""",
    "de": """\
Der Wärter stieg jeden Abend die schmale Treppe hinauf und zündete vorsichtig die Lampe an.
Die Fischerboote kehrten in den Hafen zurück, bevor die Herbststürme die Küste erreichten.
Seine Tochter schrieb jedes Schiff auf, das draußen an den Felsen vorüberfuhr.
Im Winter kam das Versorgungsboot nur zweimal, deshalb salzten sie Heringe ein.
Niemand wohnt mehr auf der Insel, seit ein elektrisches Licht den alten Brenner ersetzt hat.""",
    "fr": """\
Le gardien montait chaque soir l'escalier étroit et allumait la lampe avec beaucoup de soin.
Les bateaux de pêche rentraient au port avant que les tempêtes d'automne n'atteignent la côte.
Sa fille notait dans un cahier tous les navires qui passaient au large des rochers.
En hiver, les provisions n'arrivaient que deux fois, alors ils salaient des harengs.
Personne n'habite plus sur l'île depuis qu'une ampoule électrique a remplacé le vieux brûleur.""",
    "hi": """\
प्रकाशस्तंभ का रखवाला हर शाम संकरी सीढ़ियाँ चढ़ता और बड़े ध्यान से दीपक जलाता था।
मछुआरों की नावें पतझड़ के तूफ़ान आने से पहले ही बंदरगाह में लौट आती थीं।
उसकी बेटी चट्टानों के पार से गुज़रने वाले हर जहाज़ का नाम एक कापी में लिखती थी।
सर्दियों में सामान केवल दो बार आता था, इसलिए वे मछली सुखाकर रखते थे।
बिजली की बत्ती लगने के बाद अब उस द्वीप पर कोई नहीं रहता है।""",
    "ar": """\
كان حارس المنارة يصعد الدرج الضيق في كل مساء ويشعل المصباح الكبير بعناية شديدة.
وكانت قوارب الصيد تعود إلى الميناء قبل أن تصل عواصف الخريف إلى الساحل.
أما ابنته فقد سجلت في دفترها اسم كل سفينة تمر من وراء الصخور.
لم تكن المؤن تصل في الشتاء إلا مرتين، لذلك كانوا يملحون السمك ويخزنون البطاطس.
ولم يعد أحد يسكن على الجزيرة بعد أن حل الضوء الكهربائي محل الموقد القديم.""",
    "ja": """\
灯台守は毎晩せまい階段をのぼり、ていねいに芯を切ってからランプをともしました。
漁船は秋の嵐が海岸にとどく前に、そろって港へもどってきます。
娘は沖の岩の向こうを通る船の名前を、一つ残らずノートに書きとめていました。
冬には補給の船が二度しか来ないので、家族はニシンを塩づけにして蓄えたそうです。
古い真鍮のバーナーが電球に替わってから、この島にはだれも住んでいません。""",
    "zh": """\
灯塔看守人每天傍晚爬上狭窄的楼梯，小心地修剪灯芯，然后点亮大灯。
渔船总是在秋天的风暴到达海岸之前，一起回到港口躲避。
他的女儿把经过外海礁石的每一艘轮船，都认真地记在本子上。
冬季补给船只来两次，所以全家要腌制鲱鱼，还要储存很多土豆。
自从电灯取代了古老的黄铜燃烧器，这座小岛就再也没有人居住了。""",
    "th": """\
ผู้ดูแลประภาคารเดินขึ้นบันไดแคบทุกเย็น และจุดตะเกียงดวงใหญ่อย่างระมัดระวัง
เรือประมงกลับเข้าท่าก่อนที่พายุในฤดูใบไม้ร่วงจะพัดมาถึงชายฝั่ง
ลูกสาวของเขาจดชื่อเรือทุกลำที่แล่นผ่านโขดหินไว้ในสมุดเล่มหนึ่ง
ช่วงหน้าหนาวมีเสบียงมาส่งเพียงสองครั้ง ครอบครัวจึงต้องทำปลาเค็มเก็บไว้
ไม่มีใครอาศัยอยู่บนเกาะอีกเลย ตั้งแต่เปลี่ยนมาใช้หลอดไฟฟ้าแทนหัวเผาทองเหลือง""",
}
