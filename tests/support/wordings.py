"""What people might type, by what it answers. Model-written and model-labelled."""
# ruff: noqa: E501


def _each(text):
    return [entry.strip(" ").replace("¶", "\n") for line in text.strip().splitlines() for entry in line.split(" ; ")]


APPROVALS = _each("""
【承認】 ; 返信が遅くなり申し訳ありません。¶承認します。 ; 承認しますね ; Đồng ý triển khai. ; Đồng ý với đề xuất. ; Cho gửi nhé ; Sí apruebo
Tôi xin phê duyệt ; Please, go ahead ; Approved, team ; Approved¶[cid:image001.png@01DA.1234]
Approve ; APPROVED! ; approved :) ; *Approved* ; "Approve" ; Ａｐｐｒｏｖｅ ; Yes. ; Yes please ; Yep, go ahead ; yes, send it ; Go ahead
Please go ahead, thanks ; Please proceed. ; Please send ; Send it ; OK to send ; Ok, approved ; Looks good, approved. ; LGTM ; Good to go!
I approve this request. ; Approved by me ; Approved - thank you ; Approved 👍 ; ✅ Approved ; Approved from my side ; Reviewed and approved
Looks good to me. Please send it. ; Go ahead and send it ; That's fine, go ahead ; Yes, approved. Thanks a lot! ; I agree ; Approve, please
No problem, go ahead ; Thanks - approved ; Hi team,¶¶Approved.¶¶Kind regards,¶Alice Tanaka ; Good morning,¶Yes, please send.¶Best,¶Alice
Hi Bob,¶Approved¶-A ; Approved¶¶AT ; Approved. Thanks, Alice ; Thanks!¶¶Approved ; Approved¶¶-- ¶Alice ; Dear Signoff, I approve.
Yes¶¶Cheers¶A. Tanaka ; You have my approval ; Approval granted ; Approved as is ; It’s approved ; Sure, go ahead ; Approve it
Looks good ; Looks good to me ; Sounds good ; Fine by me ; No objection ; Checked, looks fine ; 問題ありません ; 確認しました。問題ありません。
Yes, we can send it ; Please execute ; Approved¶Ms. Tanaka ; 送信を承認します ; Cho phép gửi
I approve of this message ; Send it out now ; It is OK to send ; Approved. Thanks for your help with this. ; Anh đồng ý với nội dung này
承認しますので、よろしくお願いします。 ; 承認 ; 承認します ; 承認いたします。 ; 承認致します ; 承認しました。 ; 承認です！ ; はい ; はい、承認します。 ; はい、お願いします ; 本件、承認します。
お世話になっております。田中です。¶承認いたします。¶よろしくお願いいたします。 ; 山田様¶¶お疲れさまです。¶承認します。¶¶田中
内容を確認しました。承認します。 ; 問題ありません。送信してください。 ; このまま進めてください ; 承認します、よろしくお願いします ; 許可します
送信をお願いします ; 承認します。¶以上、よろしくお願い申し上げます。 ; ＯＫです。承認します ; 承認させていただきます ; 「承認」
Đồng ý ; đồng ý. ; ĐỒNG Ý ; dong y ; Dong y nhe ; Tôi đồng ý ; Duyệt ; duyet ; Đã duyệt ; Phê duyệt ; Chấp thuận ; Đồng ý ạ ; Ok, duyệt nhé em
Anh duyệt nhé ; Chào em,¶Chị đồng ý.¶Cảm ơn em. ; Gửi đi nhé ; Em cứ gửi đi ; Dạ, em đồng ý ạ ; Nhất trí ; Đồng ý, cảm ơn.¶Trân trọng,¶Alice
Genehmigt ; Ja, bitte senden ; Freigegeben, danke!¶¶Viele Grüße¶Alice ; Einverstanden ; Approuvé ; J’approuve. ; Oui, merci ; Validé¶Cordialement
Aprobado ; Sí, adelante ; Apruebo.¶Saludos ; Aprovado, obrigada ; Sim ; Pode enviar ; 批准 ; 同意，谢谢 ; 同意发送。 ; 승인 ; 승인합니다. 감사합니다.
""")

REJECTIONS = _each("""
NO ❌ ; ❌ Reject ; No :( ; Thanks, but no. ; Actually, no ; 差し戻しでお願いします。 ; 内容を確認しましたが、承認できません。 ; Huỷ yêu cầu này
Reject ; REJECTED ; No ; No. ; Nope ; No, thanks ; No thanks ; Denied ; Declined. ; I reject this ; Not approved ; I don't approve ; I don’t approve this
Do not send ; Don't send this. ; Please do not send it ; Sorry, no. ; I cannot approve this ; Do not approve ; Stop ; Cancel ; Disapprove
Reject - wrong customer ; Reject: the price is wrong ; Rejected because the date is wrong ; No, the amount is too high ; Reject wrong address
Hi,¶¶Not approved. Why is Bob in Bcc?¶¶Alice ; No, send it to Bob instead ; Rejected. Approved budget is 400. ; Not approved yet ; Don't go ahead
Bob,¶No, not yet. ; Bob,¶Do not send this to Jane ; Looks good, but no. ; Reject. Looks good, but the price is old
Wrong customer. Reject. ; Wrong amount - rejected ; This is wrong, please reject ; 金額が違います。却下します。
It's a no ; This should not be sent ; 送信不可 ; 拒绝发送
Do NOT send this to the customer ; Unfortunately I can't approve this ; I'm afraid not ; No sorry
却下 ; 却下します。 ; 却下いたします。金額が違います。 ; 承認しません ; 承認できません。 ; 不承認 ; 否認します ; いいえ ; 送信しないでください ; 差し戻します
お疲れ様です。¶申し訳ありませんが、承認いたしかねます。 ; 却下：宛先が違います
Từ chối ; tu choi ; Không ; Không đồng ý ; khong dong y ; Không duyệt ; Chưa duyệt ; Đừng gửi ; Tôi không đồng ý, sai giá ; Từ chối vì sai khách hàng ; Huỷ
Abgelehnt ; Nein ; Nicht genehmigt ; Bitte nicht senden ; Refusé ; Non ; Je n'approuve pas ; Rechazado ; No apruebo ; No aprobado ; Não ; Não aprovo
Rejeitado ; 拒绝 ; 不同意 ; 不批准，金额不对 ; 거절합니다 ; 반려 ; 승인하지 않습니다
""")

UNCLEAR = _each("""
Xin phê duyệt ; Em xin duyệt ạ ; Anh duyệt đi ; cho gui ; duyet da ; Si apruebo ; Si está aprobado, adelante ; 承認ですね ; 承認しますよね ; 承認、お願いします
승인, 부탁드립니다 ; Please, approve ; Please¶approve ; Please read and approve ; Team approved ; Send it evening ; Send team ; Approved*
Approved :( ; Approved :/ ; ❌ Approve ; Unfortunately approved ; Approved sent on 15 ; Approve¶Sent with a note ; But yes
ok ; OK! ; Thanks ; Noted ; Got it, thanks ; 👍 ; ✅ ; No problem ; No worries ; Looks good? ; Looks good so far ; Looks good but wait ; No idea ; No rush ; Alice
Approve? ; Approved？ ; Yes? ; No? ; Reject? ; Can I approve this? ; What happens if I reject? ; Approve... ; Maybe approve ; I would approve
I'll approve it tomorrow ; Please approve ; Bob, please approve ; Bob approved ; Thanks for approving ; Yes, received ; Yes and no ; No, go ahead
No, that's fine ; Approve if under 500 ; Approved, but change the date ; Approve once legal signs ; Approved pending review ; Approve not ; Approve and
Yes, but wait ; Approve 👎 ; Approve ❌ ; Approve¶Reject ; Reject¶Approve ; Approve / Reject ; Approve¶¶Actually no ; Approve¶No ; Approved $400
Approve¶¶Thanks,¶Alice¶¶PS wait until Monday ; Approve¶-- ¶only if Bob agrees ; Approve¶¶Sent from my desk, so check it first ; ~~Approve~~ ; A̶p̶p̶r̶o̶v̶e̶
Approve¶Sent from my iPhone, only if under 500 ; Approve¶On 5 January, not before ; Approve¶To: bob@acme.example ; Only if it is under 500:¶Approve
Wait¶Approve ; Hi Not Yet,¶Approve ; Don't reject ; Reject if the price is wrong ; Do not send until Monday ; Unapprove ; [ ] Approve ; Аpprove
Approve¶Caution: the sender is external, so check first ; Warning: only if you know the external sender¶Approve ; Send me the invoice ; Go figure
Edit ; Edit the date first ; Approve¶https://acme.example/terms ; \u202eApprove ; Rejected by mistake ; Alice will approve ; Yes I saw it
Bob,¶Approved. ; Hi Legal First,¶Approve ; Approve¶Afternoon ; Why?¶¶We do not accept liability for viruses. ; Why?¶¶Alice¶No. 5 Mill Road
If it is wrong, reject ; Thanks¶¶Alice Tanaka¶No. 12, Mill Road ; Thanks¶Alice¶¶We do not accept orders by email. ; Why?¶Alice¶Oslo¶NO
Looks good. Please correct. ; Approve, please read ; Correct and send it ; Si está bien, envíalo ; Si OK, envoyez ; Send it, afternoon
Go on ; Yes, thanks for the reminder ; Yes, the draft ; Send it to Bob ; Approve the other one ; Em gửi anh duyệt ; Bạn duyệt nhé
了解 ; 了解しました ; 承知いたしました。 ; 確認しました ; はい、了解しました ; よろしくお願いします ; 承認しますか ; 承認しますか？ ; 承認お願いします ; 承認をお願いします
承認待ち ; 未承認 ; 承認しますが、金額を直してください ; 承認します。ただし明日以降 ; 後で承認します ; 却下しません ; 承認ありがとうございます ; 問題ありませんか ; 保留です。¶承認
Vâng ; Đã nhận ; Cảm ơn ; Không sao ; Không vấn đề gì ; Duyệt không ; Duyệt chưa? ; Duyệt à ; Có duyệt không ; Đồng ý nhưng sửa giá ; Đồng ý nếu dưới 500
Mai duyệt ; Chờ duyệt ; Cảm ơn anh đã duyệt ; Gửi anh ; Vui lòng duyệt ; Dừng ý
Kein Problem ; Ja, aber erst morgen ; Bitte genehmigen ; Pas de problème ; Oui mais demain ; No hay problema ; Sí, pero mañana ; Sim, mas amanhã
收到 ; 没问题 ; 同意吗 ; 请批准 ; 同意，但是先改日期 ; 알겠습니다 ; 승인 부탁드립니다 ; 승인할까요
""")

BY_ANSWER = {"approve": APPROVALS, "reject": REJECTIONS, "unclear": ["", *UNCLEAR]}
