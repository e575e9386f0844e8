<View className="vermeil">
  <Header value="Mark every name of a person in the text."/>
  <Labels name="label" toName="text">
    <Label value="PER" background="#e69f00"/>
  </Labels>
  <Header value="$before" style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap; opacity: 0.6"/>
  <View className="passage" style="padding: 12px; border: 2px solid; border-radius: 6px; white-space: pre-wrap">
    <Text name="text" value="$text"/>
  </View>
  <Header value="$after" style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap; opacity: 0.6"/>
  <Header value="For each one, click the label or press its number, then drag over the words. Grey text is only context. If there is none, press Submit. Skip only if you cannot tell." style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"/>
  <Header value="PER: name of a person. Leave out titles such as Dr, and words such as she." style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"/>
  <Header value="Mark each one whole and on its own. The text may have none." style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"/>
  <Header value="Example: The letter was signed by [Eve], who had kept it in a drawer for years." style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"/>
  <Header value="Example: Nobody in the village had heard from [Max] since the bridge came down." style="margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"/>
</View>
